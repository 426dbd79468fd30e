"""Everything a plugin needs. The names are listed in api.pyi, and each is imported when it is first used."""

from studyweave.lazy import names_from_stub

__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
