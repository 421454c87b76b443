"""What `design`, `suggest`, `explain` and `certify` work out from a table."""

from linbandit_fast import _tables  # noqa: F401  (it says what to install, if pandas is missing)
