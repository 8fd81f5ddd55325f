"""cuzk's gRPC protocol, which Curio speaks."""
