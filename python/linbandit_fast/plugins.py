"""What is registered, and registration without packaging."""

from linbandit_fast._registry import factories as _factories
from linbandit_fast._registry import hooks as _hooks
from linbandit_fast._registry import registrations as _registrations

__all__ = ["misspecifications", "noises", "policies", "problems", "register"]


def policies() -> dict[str, _hooks.Factory]:
    """The registered policies and identifiers, as a new dict from name to factory.

    A factory is called as `factory(arms, **offered)`. The factory of a name that two plugins
    claim raises a `ValueError` that names both.

    >>> import linbandit_fast as lb
    >>> lb.plugins.policies()["lints"] is lb.LinTS
    True
    """
    registered = _registrations.factories(_hooks.POLICY)
    return {name: _factories.standalone(factory) for name, factory in registered.items()}


def noises() -> dict[str, _hooks.Factory]:
    """The registered noises, as a new dict from name to factory.

    `factory(**options)` returns an object with `sd` and `sample(means, rng)`.
    """
    return _registrations.factories(_hooks.NOISE)


def misspecifications() -> dict[str, _hooks.Factory]:
    """The registered misspecifications, as a new dict from name to function.

    `f(features, means, epsilon, rng, **options)` returns new means within `epsilon` of the old.
    """
    return _registrations.factories(_hooks.MISSPECIFICATION)


def problems() -> dict[str, _hooks.Factory]:
    """The registered problems, as a new dict from name to factory.

    `factory(**options)` returns a problem, or a function from a seed to one.
    """
    return _registrations.factories(_hooks.PROBLEM)


def register(module_or_object: object) -> None:
    """Add the names that a module or object provides through functions marked `@lb.hookimpl`.

    They last as long as this process, and go with `simulate` and `identify` to their workers.
    Registering the same object again, or a new definition of its class, replaces its names.
    A plugin that breaks the rules raises `ValueError` and adds nothing.
    """
    _registrations.register(module_or_object)
