"""Hugging Face models as scorers."""
