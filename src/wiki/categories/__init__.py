"""From a word to its article, and up the category graph to a label."""
