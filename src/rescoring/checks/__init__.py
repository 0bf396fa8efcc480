"""Whether inputs belong together. Every command, function and experiment applies the same set."""
