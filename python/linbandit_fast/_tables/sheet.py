from linbandit_fast._tables.io.sheet import issue_warnings as issue_warnings  # noqa: D100
