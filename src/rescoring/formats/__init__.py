"""Reading and writing n-best lists. `registry.py` lists the dialects."""
