"""The parameter files: their names, checks and downloads, and development ones."""
