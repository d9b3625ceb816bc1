"""Models that map numeric rows to distributions, and the one trainer of their networks."""
