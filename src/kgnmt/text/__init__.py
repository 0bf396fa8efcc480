"""Tokenisation: from sentences to the unit ids that a network reads, and back."""
