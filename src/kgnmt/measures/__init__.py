"""Evaluation as in the two papers: translation quality, entities and link prediction."""
