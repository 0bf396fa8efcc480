"""An n-best list in memory."""
