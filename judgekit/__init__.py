"""Score agent trajectories with LLM judges, and measure each judge before its scores count.

The public names are those in the `__init__.pyi` files. They load on first use.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
