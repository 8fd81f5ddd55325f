"""Groth16 on BLS12-381, compatible with bellperson's keys and proofs."""
