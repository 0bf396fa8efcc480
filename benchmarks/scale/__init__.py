"""Time and memory as the input grows."""
