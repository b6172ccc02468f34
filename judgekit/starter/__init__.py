"""A new project's first files, and the JSON Schemas with which editors check them."""
