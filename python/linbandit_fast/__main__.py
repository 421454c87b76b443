"""`python -m linbandit_fast` is the `linbandit` command."""

from linbandit_fast._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
