"""From sentences to the numbers that a network reads, and back."""
