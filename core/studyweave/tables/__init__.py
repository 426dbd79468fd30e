"""Opening files and reading tables. Reader plugins may use the names that __init__.pyi lists."""

from studyweave.lazy import names_from_stub

__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
