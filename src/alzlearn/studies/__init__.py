"""The papers' claims, the rules for a verdict, and the yardsticks of several notebooks."""

import lazy_loader

# __init__.pyi lists the names on offer. Each is loaded on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
