"""Cells travel through the reader as frames, with each row's number in the first column."""

# No header holds this name.
ROW = "\0row"
