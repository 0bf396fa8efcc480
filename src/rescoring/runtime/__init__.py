"""Where work runs, and how it reports: threads, devices, a cluster, and progress."""
