"""How format 1's forecasters read a window of history."""
