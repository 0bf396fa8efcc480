"""Times, side by side with a peer or a baseline."""
