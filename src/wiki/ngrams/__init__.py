"""The index as a scorer: n-grams of the articles, their names, and who uses which word."""
