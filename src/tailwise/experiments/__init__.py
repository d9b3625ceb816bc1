"""Compare, tune and track models, on local cores or on Ray."""
