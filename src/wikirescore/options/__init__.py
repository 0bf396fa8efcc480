"""From typed settings to flags and back, and the options that commands share with experiments.

Nothing slow is imported here until work starts, so that --help is quick.
"""
