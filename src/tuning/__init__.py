"""Finding weights, and judging them. A tuner sees only columns, counts and offsets."""
