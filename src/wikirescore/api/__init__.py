"""The steps of the work as Python functions. The commands only parse, call these, and print."""
