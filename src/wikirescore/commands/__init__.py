"""The commands. Each declares its options on a parser, and returns the function that runs it.

Its docstring gives the summary and the example in --help. Nothing slow is imported until it runs.
"""
