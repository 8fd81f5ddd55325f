"""Starts, follows and stops the runner, in containers or as plain processes."""
