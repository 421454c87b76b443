"""Prints reference.md from the public signatures and docstrings: make reference"""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import linbandit_fast as lb

SECTIONS = {
    "Building blocks": "Posterior ArmSet load build_info",
    "Designs": "g_optimal_design xy_optimal_design oracle_design Design design_value lower_bound "
    "sample_size",
    "Policies": "Policy LinTS LinUCB GaussianTS Uniform PhasedElimination",
    "Policies with a context": "ContextualPolicy ContextualLinTS ContextualLinUCB DisjointLinTS "
    "DisjointLinUCB",
    "Identifiers": "Identifier GapElimination RAGE LinGapE StaticDesign ODLinBAI OnlineToBatch "
    "MisfitWarning",
    "Simulation": "Problem problems simulate identify",
    "Tables": "tables",
    "Plugins": "hookimpl plugins testing",
}
# Users do not call these with arguments of their own.
NOT_CALLED = {"Design", "Policy", "ContextualPolicy", "Identifier", "MisfitWarning", "hookimpl"}

HEADER = """# Reference

Every public name of `import linbandit_fast as lb`. `make reference` writes this page from the
docstrings. [Simulation](simulation.md) describes the results of `simulate` and `identify`, and
`linbandit COMMAND --help` each command.

## Rules for every call

- An arm is a row number from 0: an `int`, or an `int64` array for several. Larger rewards are better.
- `arms` is an `ArmSet` or a (K, d) array. `among` is a list of rows or a boolean mask of length K.
- Arrays may be lists, data frames, or NumPy arrays of any real dtype and layout. Arrays handed out
  are copies or read-only, and stay valid.
- Bad input raises `ValueError`, `TypeError` or `IndexError`, names the argument, and changes nothing.
- `seed` is an int, a NumPy `Generator` or `SeedSequence`, or `None`. One seed gives one sequence of
  choices whatever the number of threads or jobs. The sequence may change between releases.
- Policies break ties at random.
- Every object can be pickled, deep-copied and shared by threads.

| Limit | Value |
|---|---|
| Features | 4,096 |
| Arms | 2³¹ − 1 |
| The size of a reward, feature or weight given to a posterior | 10¹⁰⁰ |
| `noise_sd` / `prior_sd` | from 10⁻³⁰ to 10³⁰ |
| `draws` | 10⁸ |

| Environment variable | Effect; set it before the first call |
|---|---|
| `LINBANDIT_THREADS` | caps the threads of a large search or design; by default one for each core |
| `LINBANDIT_KERNEL` | `portable`, `avx2`, `avx512`, `avx512-vnni` or `neon`; the best available stands in for one that is not |
| `LINBANDIT_PLUGINS` | `0` skips installed plugins |"""  # noqa: E501


def expand(name: str) -> Iterator[tuple[str, Any]]:
    """A public name with its value, or for a module, those of its contents."""
    thing = getattr(lb, name)
    if inspect.ismodule(thing):
        yield from ((f"{name}.{inner}", getattr(thing, inner)) for inner in thing.__all__)
    else:
        yield name, thing


def members(thing: Any) -> Iterator[tuple[str, Any]]:
    """A class's public methods and properties."""
    if inspect.isclass(thing) and not issubclass(thing, Warning):
        yield from ((name, getattr(thing, name)) for name in dir(thing) if name[0] != "_")


def call(name: str, thing: Any) -> str:
    """How `thing` is written in a program, with defaults and without types."""
    if not callable(thing) or name in NOT_CALLED:
        return name
    parameters = inspect.signature(thing).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def prose(thing: Any) -> str:
    """A docstring as Markdown."""
    if thing is lb.hookimpl:
        return "Marks a function as one of [the three hooks](plugins.md#the-three-hooks)."
    return re.sub(r"(?ms)^>>> .*", r"```pycon\n\g<0>\n```", inspect.getdoc(thing) or "")


def entry(name: str, thing: Any, described: dict[tuple[str, str], str]) -> Iterator[str]:
    """One name's paragraphs. A member is described under the first class that has it."""
    yield f"### {name}"
    if name not in NOT_CALLED:
        yield f"```text\nlb.{call(name, thing)}\n```"
    yield prose(thing)
    shared: dict[str, list[str]] = {}
    for member, value in members(thing):
        written, text = call(member, value), prose(value)
        owner = described.setdefault((written, text), name)
        if owner == name:
            yield f"**`{written}`** {text}"
        else:
            shared.setdefault(owner, []).append(f"`{member}`")
    for owner, names in shared.items():
        yield f"As in [`{owner}`](#{owner.lower()}): {', '.join(names)}."


def page() -> str:
    paragraphs: list[str] = [HEADER]
    described: dict[tuple[str, str], str] = {}
    for title, names in SECTIONS.items():
        paragraphs.append(f"## {title}")
        for name, thing in (pair for listed in names.split() for pair in expand(listed)):
            paragraphs += entry(name, thing, described)
    return "\n\n".join(paragraphs)


if __name__ == "__main__":
    print(page())
