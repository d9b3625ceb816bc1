"""The study behind docs/which-loss.md."""
