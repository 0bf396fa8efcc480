"""Neural translation systems that use knowledge graphs, and their baselines."""
