"""What benchmarks share: timing, inputs, and running the peers."""
