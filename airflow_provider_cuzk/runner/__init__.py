"""The four steps, each from files to files, and what runs them inside a container."""
