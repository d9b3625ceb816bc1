"""From bytes to blocks of cells, with one module for each format."""
