"""Serves cuzk's gRPC interface, so that Curio can use us in place of that daemon."""
