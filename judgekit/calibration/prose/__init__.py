"""A certificate in plain words, for the terminal, a report or a board."""
