"""Plain `Name: text` lines: alone in a file, or in a column with one trajectory in each row."""
