"""The graph's metadata and jobs, in SQL."""
