"""The tuning algorithms. Each has a line in `tuning/registry.py`."""
