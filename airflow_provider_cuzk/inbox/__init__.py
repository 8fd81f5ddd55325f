"""A directory whose files are proved, and another that gets the outcomes."""
