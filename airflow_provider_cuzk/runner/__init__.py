"""What runs inside a runner: a partition's synthesis, or a device's resident prover."""
