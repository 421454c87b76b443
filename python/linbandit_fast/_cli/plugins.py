"""`linbandit plugins`: what is registered, and by whom."""

import argparse
from collections import Counter
from typing import Any


def add_parser(commands: Any) -> None:
    summary = "list the registered policies, noises and misspecifications"
    parser = commands.add_parser(
        "plugins",
        help=summary,
        description="List the registered policies, noises and misspecifications,\n"
        "with the package that provides each and the options that a spec can set.",
        epilog="examples:\n  linbandit plugins\n"
        "  LINBANDIT_PLUGINS=0 linbandit plugins    # the built-in names alone",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._registry.claims import all_claims
    from linbandit_fast._registry.hooks import KINDS
    from linbandit_fast._registry.specs import option_names
    from linbandit_fast._simulation.text import aligned

    lines = [("kind", "name", "provided by", "options")]
    for kind in KINDS:
        claims = all_claims(kind)
        owners = Counter(claim.name for claim in claims)
        for claim in claims:
            owner = claim.owner + (" (clash: unusable)" if owners[claim.name] > 1 else "")
            lines.append(
                (kind.noun, claim.name, owner, ", ".join(option_names(kind, claim.factory)))
            )
    print(aligned(lines, left=4))
    return 0
