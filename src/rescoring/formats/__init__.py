"""Readers and writers of n-best lists and of other tools' weights."""
