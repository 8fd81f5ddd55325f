"""Where jobs are kept: a directory, or a bucket with a working copy on each host."""
