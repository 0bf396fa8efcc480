"""The torch code that the language models and the translation systems share."""
