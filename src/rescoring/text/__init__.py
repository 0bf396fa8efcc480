"""Text as arrays of word ids, and its tokenisation, casing and subwords."""
