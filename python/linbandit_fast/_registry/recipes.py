"""From policy specs to recipes: a factory together with the settings that it will be given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from typing import Any

from linbandit_fast._blocks.arms import ArmSet, snapshot
from linbandit_fast._policies.with_context import WithContext
from linbandit_fast._registry.hooks import POLICY, Factory
from linbandit_fast._registry.specs import check_options, keywords, parse, resolve

Spec = str | Factory
Specs = Spec | Iterable[Spec] | Mapping[str, Spec]


@dataclass(frozen=True)
class Offer:
    """The settings, other than the seed, that a factory can ask for by naming them."""

    values: Mapping[str, Any]
    # Computed only for a factory that asks.
    costly: Mapping[str, Callable[[], Any]]
    # Settings that the call has no say in. They go only to a factory without a default of its own.
    stand_ins: Mapping[str, Any]


@dataclass(frozen=True)
class Recipe:
    factory: Factory
    settings: dict[str, Any]
    takes_seed: bool

    def build(self, arms: ArmSet, seed: int) -> Any:
        seeded = {"seed": seed} if self.takes_seed else {}
        policy = self.factory(snapshot(arms), **self.settings, **seeded)
        if not all(callable(getattr(policy, name, None)) for name in ("select", "update")):
            raise TypeError(
                f"the factory must return an object with select() and update(arm, reward), "
                f"not {policy!r}"
            )
        return policy


def recipe(spec: Spec, offer: Offer, **overrides: Any) -> Recipe:
    """Decide what a spec's factory is given: its own options, then what it names of the offer."""
    factory, options = resolve(POLICY, spec) if isinstance(spec, str) else (spec, {})
    options |= overrides
    if isinstance(factory, partial):
        options = factory.keywords | options
        factory = partial(factory.func, *factory.args) if factory.args else factory.func

    named, takes_any = keywords(factory, POLICY.positional)
    settings = dict(options)
    for name, parameter in named.items():
        if name in options:
            continue
        if name in offer.values:
            settings[name] = offer.values[name]
        elif name in offer.costly:
            settings[name] = offer.costly[name]()
        elif name in offer.stand_ins and parameter.default is Parameter.empty:
            settings[name] = offer.stand_ins[name]
    title = parse(spec)[0] if isinstance(spec, str) else name_of(spec)
    if isinstance(factory, type) and issubclass(factory, WithContext):
        raise TypeError(f"{title} needs a context each round, and a Problem has none; try 'lints'")
    check_options(title, factory, settings, POLICY.positional, offered=["seed"])
    return Recipe(factory, settings, "seed" not in options and ("seed" in named or takes_any))


def labelled(policies: Specs) -> dict[str, Spec]:
    """One spec, several, or a dict of them, as a dict from label to spec."""
    if isinstance(policies, Mapping):
        pairs = list(policies.items())
    else:
        several = isinstance(policies, Iterable) and not isinstance(policies, str)
        specs: list[Any] = list(policies) if several else [policies]  # type: ignore[arg-type]
        pairs = [(name_of(spec), spec) for spec in specs]
    if not pairs:
        raise ValueError("policies is empty: give at least one, such as 'lints'")

    by_label: dict[str, Spec] = {}
    for label, spec in pairs:
        if not isinstance(spec, str) and not callable(spec):
            raise TypeError(
                f"policies must be names or factories, not {type(spec).__name__} objects: each run "
                "builds its own policy, so pass 'lints', lb.LinTS or a function of the arms"
            )
        if not isinstance(label, str):
            raise TypeError(f"the labels of policies must be text: write {str(label)!r}")
        if label in by_label:
            raise ValueError(
                f"two policies have the label {label!r}: drop one, or in Python pass a dict "
                "from label to spec"
            )
        by_label[label] = spec
    return by_label


def name_of(spec: object) -> str:
    while isinstance(spec, partial):
        spec = spec.func
    return spec if isinstance(spec, str) else getattr(spec, "__name__", type(spec).__name__)
