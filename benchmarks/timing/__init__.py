"""The time and memory of each feature, on a small input and on one ten times as large."""
