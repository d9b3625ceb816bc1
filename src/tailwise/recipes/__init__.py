"""The classic recipes: a model that learns one point under a loss, with bands around it."""
