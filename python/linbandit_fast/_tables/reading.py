from linbandit_fast._tables.io.reading import Source as Source  # noqa: D100
