"""Concordia's logs: the tabbed HTML pages, the JSON that followed them, and its HTML viewer."""
