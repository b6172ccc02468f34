"""From other tools' files to trajectories: `formats/` has one importer each, on a shared frame."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
