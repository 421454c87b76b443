"""Saved files and pickles. docs/format.md specifies what they hold."""

from linbandit_fast._saving.state import Saveable, Saved

__all__ = ["Saveable", "Saved"]
