"""Builds the Docker images from the installed package."""
