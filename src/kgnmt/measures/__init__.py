"""What the two papers measure."""
