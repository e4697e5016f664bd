"""Proofs beside the gap: that classes are exact, that α is unique, and that a problem has no feasible model."""
