"""Filecoin's proof types, circuits, parameters, samples and stock verifier."""
