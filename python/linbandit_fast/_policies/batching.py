"""Whether a policy may be played a batch at a time."""

from itertools import takewhile

from linbandit_fast._support.built_ins import PACKAGE


def works_in_batches(policy: object) -> bool:
    """True if it says so, and its `_many` methods would not go round its `select` or `update`."""
    # What a user has added: to the object itself, and then in each class, the most derived first.
    added = takewhile(lambda kind: kind.__module__.split(".")[0] != PACKAGE, type(policy).__mro__)
    layers = [getattr(policy, "__dict__", {}), *map(vars, added)]

    def depth(name: str) -> int:
        return next((at for at, layer in enumerate(layers) if name in layer), len(layers))

    return bool(getattr(policy, "works_in_batches", False)) and all(
        hasattr(policy, f"{name}_many") and depth(f"{name}_many") <= depth(name)
        for name in ("select", "update")
    )
