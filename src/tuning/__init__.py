"""Weight tuning and significance tests. A tuner sees only columns, counts and offsets."""
