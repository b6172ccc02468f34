"""A module for each format, or a package with `importer.py`. The registry finds its `IMPORTER`."""
