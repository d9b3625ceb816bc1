"""What cells and columns mean, whether they come from a file or from a frame."""
