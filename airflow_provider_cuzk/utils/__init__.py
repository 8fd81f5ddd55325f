"""Small helpers that know nothing of proofs."""
