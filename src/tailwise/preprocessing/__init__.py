"""From frames to what the models learn from: features, panels and splits."""
