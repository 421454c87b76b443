"""A guarantee that rests on each arm's own results, proved in docs/methods/model-free.md."""

from linbandit_fast._identifiers.model_free.search import ModelFreeSearch

__all__ = ["ModelFreeSearch"]
