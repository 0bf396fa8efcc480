"""The factors of a word: its tag, its clusters and its category."""
