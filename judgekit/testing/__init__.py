"""For tests, ours and yours: assertions, and a judge that has the faults that you give it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
