"""A table with one event in each row: CSV, TSV, xlsx or JSON Lines."""
