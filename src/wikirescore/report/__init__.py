"""The HTML report: scores, weights and changed sentences, in one self-contained page."""
