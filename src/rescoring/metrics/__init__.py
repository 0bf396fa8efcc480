"""Metrics. Each is additive counts (its sufficient statistics), and a function of their sum."""
