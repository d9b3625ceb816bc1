"""The classic recipes on windows. Losses, trees, training and bands are those of the tables."""
