"""The commands, a file each. They only parse and print: the work is in the file of `api` that has
the same name. Nothing slow is imported until a command runs.
"""
