"""Translating and scoring with a trained system."""
