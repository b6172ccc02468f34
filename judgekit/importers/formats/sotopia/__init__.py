"""Sotopia's episodes: the database's records, and the exports in JSON Lines and CSV."""
