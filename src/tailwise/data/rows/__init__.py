"""Which row is the header, and which rows below it are not data."""
