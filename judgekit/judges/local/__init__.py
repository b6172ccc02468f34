"""Judges that run a transformers model. Only `engine`, `prefix` and `surprise` need torch."""
