"""Makes a judge more useful with labels: its scores on the human scale, and escalation."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
