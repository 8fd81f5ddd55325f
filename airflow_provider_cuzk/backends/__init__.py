"""The kernels under the prover. They know nothing of Filecoin."""
