"""From columns of text to columns of numbers, dates and labels."""
