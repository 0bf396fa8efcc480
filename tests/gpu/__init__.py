"""Stand-ins for a GPU, for the checks that a machine without one can still make."""
