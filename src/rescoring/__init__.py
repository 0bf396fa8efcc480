"""The n-best table, its formats, metrics, weights and stored folders."""
