"""Reads the input formats that users have, and turns each into a job."""
