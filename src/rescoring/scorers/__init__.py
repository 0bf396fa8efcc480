"""The scorer protocol, the score cache, and the scorers that need no model."""
