"""The public surface as promises, and its reference pages."""
