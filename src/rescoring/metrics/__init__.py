"""Metrics. Each is additive counts per hypothesis, and a function of their sum."""
