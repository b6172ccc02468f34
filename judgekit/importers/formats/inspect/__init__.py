"""Inspect's evaluation logs: a `.json` file, or an `.eval` archive with a file for each sample."""
