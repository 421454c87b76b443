"""From a policy's spec to its factory, bound to the settings that it will be given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import Parameter
from typing import Any

from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._arms.spaces import Space
from linbandit_fast._registry.built_in import Shape, counterpart
from linbandit_fast._registry.hooks import POLICY, Factory
from linbandit_fast._registry.registrations import look_up
from linbandit_fast._registry.specs import check_options, keywords, parse

Spec = str | Factory
Specs = Spec | Iterable[Spec] | Mapping[str, Spec]

_SCALES = ("noise_sd", "prior_sd", "theta_bound")
_SETTINGS = (*_SCALES, "n_arms", "dim", "horizon", "delta", "epsilon", "budget", "targets")


@dataclass(frozen=True)
class Offer:
    """The settings, other than the seed, that a factory can ask for by naming them."""

    # None is not offered. A function is a costly value, computed only for a factory that asks.
    values: Mapping[str, Any] = field(default_factory=dict)
    # Settings that the call has no say in. They go only to a factory without a default of its own.
    fallbacks: Mapping[str, Any] = field(default_factory=dict)
    shape: Shape = Shape.LIST

    def bind(self, spec: Spec, /, **overrides: Any) -> "BoundFactory":
        """Decide what a spec's factory is given: its options, then what it names of this offer."""
        title, factory, options = unpacked(spec)
        options |= overrides
        factory = self._of_the_right_shape(title, factory)

        positional = 0 if self.shape.has_contexts else POLICY.positional
        named, takes_any = keywords(factory, positional)
        offered = {}
        for name, parameter in named.items():
            required = parameter.default is Parameter.empty
            # A self-scaling policy learns its scales.
            if name in options or (options.get("auto") and name in _SCALES and not required):
                continue
            if (value := self.values.get(name)) is not None:
                offered[name] = value() if callable(value) else value
            elif required and name in self.fallbacks:
                offered[name] = self.fallbacks[name]
        check_options(title, factory, options | offered, positional, ["seed", "build_policy"])
        takes_seed = "seed" not in options and ("seed" in named or takes_any)
        inner_offer = self if "build_policy" in named else None
        ignores_targets = self.values.get("targets") is not None and "targets" not in named
        return BoundFactory(factory, options, offered, takes_seed, inner_offer, ignores_targets)

    def _of_the_right_shape(self, title: str, factory: Factory) -> Factory:
        factory = counterpart(factory, self.shape)
        if self.shape.has_contexts:
            if _requires(factory, "arms"):
                raise TypeError(
                    f"{title} needs arms, and a ContextualProblem has none; try 'lints', 'linucb', "
                    "'uniform' or a factory that names `n_arms` and `dim`"
                )
        elif isinstance(factory, type) and _requires(getattr(factory, "select", None), "context"):
            raise TypeError(
                f"{title} needs a context each round, and a Problem has none; try 'lints', "
                "or a ContextualProblem"
            )
        return factory

    def build_policy(
        self,
        spec: Spec,
        arms: ArmSet | Space | None = None,
        *,
        seed: int | None = None,
        **options: Any,
    ) -> Any:
        """What a factory calls to build another policy. Settings in `options` join the offer."""
        changed = {name: options.pop(name) for name in _SETTINGS if name in options}
        offer = replace(self, values={**self.values, **changed})
        return offer.bind(spec, **options).build(arms, seed)


@dataclass(frozen=True)
class BoundFactory:
    factory: Factory
    options: dict[str, Any]
    offered: dict[str, Any]
    takes_seed: bool
    # For a factory that builds other policies, what they are offered.
    inner_offer: Offer | None
    ignores_targets: bool

    def settings(self, seed: int | None) -> dict[str, Any]:
        """What the factory is given besides its arms, its targets and its spec's own options."""
        numbers = {name: value for name, value in self.offered.items() if name != "targets"}
        return numbers | ({"seed": seed} if self.takes_seed else {})

    def build(self, arms: ArmSet | Space | None, seed: int | None) -> Any:
        given = self.options | self.offered | self.settings(seed)
        if self.inner_offer:
            given["build_policy"] = partial(self.inner_offer.build_policy, seed=seed)
        if arms is None:
            policy = self.factory(**given)
        else:
            policy = self.factory(arms if isinstance(arms, Space) else snapshot(arms), **given)
        if not all(callable(getattr(policy, name, None)) for name in ("select", "update")):
            raise TypeError(
                f"the factory must return an object with select() and update(arm, reward), "
                f"not {policy!r}"
            )
        if self.ignores_targets and getattr(policy, "targets", None) is None:
            raise TypeError(
                "it would name the best arm, and this problem asks for the best of its targets; "
                "try 'gap-elimination', 'rage' or a factory that names `targets`"
            )
        return policy


def unpacked(spec: Spec) -> tuple[str, Factory, dict[str, Any]]:
    """A spec's name, its factory, and the options in its text or its `functools.partial`."""
    title, options = parse(spec) if isinstance(spec, str) else (name_of(spec), {})
    factory = look_up(POLICY, title) if isinstance(spec, str) else spec
    if isinstance(factory, partial):
        options = factory.keywords | options
        factory = partial(factory.func, *factory.args) if factory.args else factory.func
    options.pop("build_policy", None)  # from `standalone`; the study has a better one
    return title, factory, options


def standalone(factory: Factory) -> Factory:
    """`factory` in a form that can be called outside a study, where nothing is on offer."""
    if "build_policy" not in keywords(factory)[0]:
        return factory
    bound = partial(factory, build_policy=Offer().build_policy)
    vars(bound).update(__name__=name_of(factory), __doc__=factory.__doc__)
    return bound


def _requires(function: Factory | None, name: str) -> bool:
    parameter = keywords(function)[0].get(name) if callable(function) else None
    return parameter is not None and parameter.default is Parameter.empty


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
