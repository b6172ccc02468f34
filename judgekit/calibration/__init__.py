"""Measures a judge against people's labels and under edits, and certifies it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
