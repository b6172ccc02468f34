"""Collects the answers of people: in the browser or in a spreadsheet, blind to the system."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
