from contextvars import Context

import pandas as pd
import pytest

from linbandit_fast import tables
from linbandit_fast._cli import main
from linbandit_fast._support.options import flags, option


@pytest.mark.parametrize(
    ("given", "in_python", "in_a_command"),
    [
        (["noise_sd"], "`noise_sd`", "--noise-sd"),
        (["batch", 0], "`batch=0`", "--batch 0"),
        (["repeats", True], "`repeats=True`", "--repeats"),
        (["repeats", False], "`repeats=False`", "--no-repeats"),
        (["ignore", ["a b", "c"]], "`ignore=['a b', 'c']`", "--ignore 'a b,c'"),
        (["ignore", ["T, K"]], "`ignore=['T, K']`", """--ignore '"T, K"'"""),
        (["sheet"], "`sheet`", "`sheet`"),
    ],
)
def test_an_option_is_named_as_the_user_would_type_it(given, in_python, in_a_command):
    command = Context()
    command.run(flags.set, {"noise_sd", "batch", "repeats", "ignore"})
    assert (option(*given), command.run(option, *given)) == (in_python, in_a_command)


def test_a_command_leaves_the_users_text_and_later_errors_as_they_are(tmp_path, capsys):
    (path := tmp_path / "`batch`.csv").write_text("a,b\nx,u\ny,v\nz,w\n")
    assert main(["design", str(path), "--batch", "3"]) == 2
    assert "`batch`.csv: no column looks like a factor; name the factors with --columns" in (
        capsys.readouterr().err
    )
    with pytest.raises(ValueError, match="`columns`"):
        tables.features(pd.read_csv(path))
