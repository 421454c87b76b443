"""Read a table of candidates, and turn its factors into features. Needs the extra `tables`."""

from linbandit_fast._support.extras import needs as _needs

with _needs("tables"):
    from linbandit_fast._tables.encoder import Encoder
    from linbandit_fast._tables.frames import features, read

__all__ = ["Encoder", "features", "read"]
