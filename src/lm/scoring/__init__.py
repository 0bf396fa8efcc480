"""Scoring hypotheses with the LSTM, over a tree of their shared prefixes."""
