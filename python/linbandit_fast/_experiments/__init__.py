"""What `design`, `suggest`, `explain` and `certify` work out from a table."""

from linbandit_fast._support.extras import needs

with needs("tables"):
    from linbandit_fast._tables import table  # noqa: F401
