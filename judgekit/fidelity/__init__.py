"""Audits of whether simulated behaviour matches a human reference, each with its controls."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
