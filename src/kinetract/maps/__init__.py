"""Forward maps and their Jacobians, independent of any speech data."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
