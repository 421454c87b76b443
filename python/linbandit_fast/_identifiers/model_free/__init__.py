"""A guarantee that rests on each arm's own results. Its proof is in docs/model-free.md."""

from linbandit_fast._identifiers.model_free.search import ModelFreeSearch

__all__ = ["ModelFreeSearch"]
