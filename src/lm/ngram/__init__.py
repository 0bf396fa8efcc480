"""n-gram models: Kneser-Ney training, and scoring through KenLM."""
