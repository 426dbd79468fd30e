"""Marker panels from several gene-expression studies, validated on studies they have not seen.

The names are listed in __init__.pyi. Plugins use `studyweave.api`.
"""

from studyweave.lazy import names_from_stub

__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
