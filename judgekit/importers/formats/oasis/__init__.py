"""OASIS, CAMEL-AI's simulator of social media."""
