"""Article vectors, and the articles nearest to a sentence."""
