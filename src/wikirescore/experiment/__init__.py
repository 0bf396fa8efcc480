"""Whole experiments, from one TOML file."""
