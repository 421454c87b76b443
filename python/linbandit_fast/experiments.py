"""Plan experiments from a table of candidates. Needs the extra `tables`."""

from linbandit_fast._experiments.certification import certify
from linbandit_fast._experiments.frames import design, explain, suggest

__all__ = ["certify", "design", "explain", "suggest"]
