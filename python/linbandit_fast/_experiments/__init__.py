"""What `linbandit design`, `suggest` and `certify` work out from a table."""
