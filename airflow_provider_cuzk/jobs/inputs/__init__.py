"""Reads the shapes of input that users have, and turns each into a job."""
