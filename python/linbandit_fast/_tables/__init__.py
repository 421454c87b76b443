"""Tables: `reading` finds the cells, `columns` types them and `terms` makes the features."""

from linbandit_fast._extras import needs

with needs("tables"):
    from linbandit_fast._tables.sheet import issue_warnings
    from linbandit_fast._tables.table import Table, load

__all__ = ["Table", "issue_warnings", "load"]
