"""BLEU, perplexity and the like."""
