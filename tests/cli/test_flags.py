from argparse import Namespace

import pandas as pd
import pytest

from linbandit_fast import tables
from linbandit_fast._cli.flags import say

ARGS = Namespace(batch=1, noise_sd=1, ignore=None, repeats=True, formula=None, results=[])


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("noise_sd must be positive", "--noise-sd must be positive"),
        (
            "it's `batch=5`, or the row's `batch`",
            "it's --batch 5, or the row's --batch",
        ),
        ("drop `repeats=False`", "drop --no-repeats"),
        ("""use `ignore=['notes', "it's"]`""", """use --ignore 'notes,it'"'"'s'"""),
        ("use `formula='poly(`batch`, 2)'`", "use --formula 'poly(`batch`, 2)'"),
        ("'`batch`' is not a number", "'`batch`' is not a number"),
        ("results must have no `sheet` or `batch=N`", "results must have no `sheet` or `batch=N`"),
    ],
)
def test_a_command_shows_its_own_flags_and_leaves_the_users_text(capsys, message, shown):
    say(ARGS, message)
    assert capsys.readouterr().err == shown + "\n"


@pytest.mark.parametrize("cells", [{"a": list("xyz"), "b": list("uvw")}, {"a": ["x", "", "x"]}])
def test_a_library_error_names_the_argument_and_no_flag(cells):
    with pytest.raises(ValueError, match="`columns`") as caught:
        tables.features(pd.DataFrame(cells))
    assert "--" not in str(caught.value)
