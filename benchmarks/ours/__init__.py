"""Tailwise as a contender, through its public interface alone."""
