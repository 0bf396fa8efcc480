"""The reader of each n-best dialect. `rescoring/formats/registry.py` names them."""
