"""Starts, follows and stops runners, in containers or as plain processes."""
