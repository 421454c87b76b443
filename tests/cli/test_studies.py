"""`linbandit compare`, `identify` and `plugins`, and the frame that all commands share."""

import json
import re
import shlex
import sys

import pytest

import linbandit_fast as lb
from linbandit_fast._cli import main


@pytest.fixture
def linbandit(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_compare_needs_no_arguments_to_print_a_table_and_draw_a_plot(linbandit, tmp_path):
    status, out, err = linbandit("compare --plot regret.png")
    assert (status, err) == (0, "")
    regret = {
        name: float(mean.replace(",", "")) for name, mean in re.findall(r"(\S+) +(\S+) +\+/-", out)
    }
    assert regret["lints"] < regret["gaussian-ts"] < regret["uniform"]
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")


def test_compare_prints_what_the_library_computes(linbandit):
    _, out, _ = linbandit(
        "compare --problem sphere:n_arms=30,dim=3,seed=2 --noise uniform:sd=0.5 --json "
        "--misspecification sine:epsilon=0.1,frequency=2,seed=5 --policy lints:exploration=0.5 "
        "--horizon 50 --runs 3 --seed 4"
    )
    problem = lb.problems.sphere(30, 3, noise="uniform:sd=0.5", seed=2)
    problem = problem.misspecified("sine:frequency=2", 0.1, seed=5)
    expected = lb.simulate(problem, "lints:exploration=0.5", horizon=50, runs=3, seed=4).to_dict()
    printed = json.loads(out)
    for report in (expected, printed):
        del report["policies"]["lints:exploration=0.5"]["seconds"]
    assert printed == expected


def test_identify_shows_identifiers_beside_the_lower_bound(linbandit, tmp_path):
    status, out, _ = linbandit("identify --runs 2 --plot samples.svg")
    assert status == 0
    assert "Lower bound: 58" in out  # 588 by the closed form, less the design's tolerance
    assert re.search(r"^gap-elimination .* 0/2 ", out, re.MULTILINE)
    assert "<svg" in (tmp_path / "samples.svg").read_text()


def test_identify_with_a_budget_runs_the_fixed_budget_methods(linbandit):
    _, out, _ = linbandit("identify --budget 200 --delta 0.1 --epsilon 0.05 --runs 1 --json")
    report = json.loads(out)
    assert (report["budget"], report["delta"], report["epsilon"]) == (200, 0.1, 0.05)
    assert list(report["policies"]) == ["od-linbai", "static-design", "online-to-batch"]


def test_a_table_is_a_problem_and_its_notes_stay_off_standard_output(linbandit, tmp_path):
    (tmp_path / "t.csv").write_text("base,salt,yield\na,x,10\nb,x,20\na,y,30\nb,y,80\n")
    _, out, err = linbandit(
        "compare --table t.csv --reward yield --interactions --horizon 5 --json"
    )
    expected = lb.Problem.from_table(tmp_path / "t.csv", "yield", interactions=True)
    problem = json.loads(out)["problem"]
    assert (problem["dim"], problem["noise_sd"]) == (expected.arms.dim, expected.noise.sd)
    assert "base" in err


@pytest.mark.parametrize(
    ("table", "share"), [("aryl_amination", 0.06), ("direct_arylation", 1), ("amidation", 1)]
)
def test_lints_beats_uniform_play_on_the_reaction_tables(table, share, linbandit, data):
    _, out, _ = linbandit(
        f"compare --table {shlex.quote(str(data / table))}.csv --reward yield "
        "--policy lints --policy uniform --horizon 2000 --runs 20 --json"
    )
    lints, uniform = (entry["mean_regret"][-1] for entry in json.loads(out)["policies"].values())
    assert lints < share * uniform


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("", "see `linbandit --help`"),
        ("compare --horizon ten", "see `linbandit compare --help`"),
        ("compare --horizon 0", "horizon"),
        ("compare --policy lnts", "Did you mean 'lints'?"),
        ("compare --problem sphre", "Did you mean 'sphere'?"),
        ("compare --problem sphere", "write sphere:n_arms=...,dim=..."),
        ("compare --problem soare:dims=3", "Did you mean 'dim'?"),
        ("compare --problem soare:dim=many", "dim"),
        ("compare --problem soare --table t.csv", "not allowed with"),
        ("compare --table t.csv", "needs --reward"),
        ("compare --table missing.csv --reward y", "missing.csv"),
        ("compare --reward y", "add --table"),
        ("compare --noise bernoulli", "means from 0 to 1"),
        ("compare --misspecification sine", "write sine:epsilon="),
        ("compare --horizon 1000000000000 --plot nowhere/r.png", "no folder"),
        ("compare --horizon 1000000000000 --plot r.csv", "image type"),
        ("identify --policy lints", "online-to-batch"),
        ("identify --delta 2", "delta"),
        ("compare --label y", "--label describes a table"),
        ("compare --table t.csv --label y --reward y", "drop --reward"),
        ("compare --table t.csv --label y --minimize", "drop --minimize"),
    ],
)
def test_bad_input_is_one_line_and_status_two(line, advice, linbandit):
    status, out, err = linbandit(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert advice in err


def test_a_labelled_table_is_played_by_self_scaling_policies(linbandit, tmp_path):
    rows = [f"{1000 * i},{'ab'[i % 2]},{'large' if i > 29 else 'small'}" for i in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["income,region,plan", *rows]))
    _, out, _ = linbandit("compare --table t.csv --label plan --horizon 500 --runs 2 --json")
    report = json.loads(out)
    assert (report["problem"]["cases"], report["problem"]["arms"]) == (60, 2)
    regret = {label: entry["mean_regret"][-1] for label, entry in report["policies"].items()}
    assert regret["uniform"] == pytest.approx(250, abs=35)
    assert max(regret["lints:auto=true"], regret["linucb:auto=true"]) < 80


@pytest.mark.parametrize("noise", ["gaussian:sd=0.05", "bernoulli"])
def test_minimize_seeks_the_smallest_reward(noise, linbandit, tmp_path):
    (tmp_path / "t.csv").write_text("base,cost\na,0.9\nb,0.1\nc,0.8\n")
    options = f"--table t.csv --reward cost --noise {noise} --minimize --runs 2 --json"
    _, out, _ = linbandit(f"identify {options} --policy gap-elimination")
    assert json.loads(out)["policies"]["gap-elimination"]["recommended"] == [1, 1]
    _, out, _ = linbandit(f"compare {options} --policy uniform --horizon 3000")
    regret = json.loads(out)["policies"]["uniform"]["mean_regret"][-1]
    assert regret == pytest.approx(3000 * (0.8 + 0.7) / 3, rel=0.05)


def test_a_second_reward_is_a_warning(linbandit, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n3,5\n")
    status, _, err = linbandit("compare --table t.csv --reward x --reward y --horizon 1 --runs 1")
    assert (status, "one combined column" in err) == (0, True)


def test_a_plot_never_overwrites_the_table(linbandit, tmp_path):
    (tmp_path / "t.svg").write_text("x,y\n1,2\n3,5\n")
    status, _, err = linbandit("compare --table t.svg --reward y --plot ./t.svg")
    assert (status, (tmp_path / "t.svg").read_text()) == (2, "x,y\n1,2\n3,5\n")
    assert "overwrite" in err


def test_a_plot_without_matplotlib_names_the_extra(linbandit, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.backend_bases", None)
    status, _, err = linbandit("compare --plot r.png")
    assert (status, err.count("\n")) == (2, 1)
    assert "[plot]" in err


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(linbandit):
    status, _, err = linbandit(
        "identify --problem sphere:n_arms=30,dim=3 --noise gaussian:sd=0.05 --epsilon 0.1 "
        "--misspecification uniform:epsilon=0.5 --policy gap-elimination --runs 5"
    )
    assert (status, err.count("\n")) == (0, 1)
    assert err.startswith("linbandit: warning:")


@pytest.mark.parametrize(
    "command", ["", "compare", "identify", "design", "suggest", "explain", "certify", "plugins"]
)
def test_every_help_gives_an_example(command, linbandit):
    status, out, _ = linbandit(f"{command} --help")
    assert status == 0
    assert f"linbandit {command}" in out.lower().partition("example")[2]


@pytest.mark.parametrize(("rival", "tied"), [("b", True), ("a", False)])
@pytest.mark.filterwarnings("default")
def test_identify_warns_first_when_different_arms_tie(rival, tied, linbandit, tmp_path):
    (tmp_path / "t.csv").write_text(f"base,y\na,2\n{rival},2\nc,1\nc,1\n")
    _, _, err = linbandit("identify --table t.csv --reward y --policy od-linbai:budget=20")
    assert ("set --epsilon" in err) == tied


def test_plugins_lists_names_with_owners_and_options(linbandit):
    _, out, _ = linbandit("plugins")
    assert re.search(r"^policy +lints +linbandit-fast +noise_sd, .*exploration", out, re.MULTILINE)
    assert re.search(r"^misspecification +sine +linbandit-fast +frequency$", out, re.MULTILINE)


def test_a_plugin_names_problems(linbandit, monkeypatch):
    class Plugin:
        @lb.hookimpl
        def linbandit_problems(self):
            def aside(angle=1.0):
                return lb.Problem.linear([[1, 0], [0, 1]], [1, 0], targets=[[1, 0], [0, angle]])

            return {"aside": aside, "each": lambda: lambda seed: lb.problems.ball(2, seed=seed)}

    monkeypatch.setattr("linbandit_fast._registry.registrations._by_hand", [])
    lb.plugins.register(Plugin())
    assert {"aside", "ball", "sphere"} <= lb.plugins.problems().keys()
    assert re.search(r"problem +aside +\S+Plugin +angle", linbandit("plugins")[1])
    report = json.loads(linbandit("identify --problem aside:angle=2 --runs 2 --json")[1])
    assert report["problem"]["targets"] == 2 and [*report["policies"]] == [
        "gap-elimination",
        "rage",
    ]
    assert linbandit("compare --problem each --policy lints --horizon 9")[0] == 0
    assert "drop it" in linbandit("compare --problem each --minimize")[2]


@pytest.mark.parametrize("command", ["compare --horizon 50", "identify --epsilon 0.9 --budget 50"])
def test_a_command_on_the_ball_carries_on_from_its_checkpoint(linbandit, command):
    line = f"{command} --problem ball:dim=3 --runs 2 --checkpoint kept --json"
    first = linbandit(line)
    assert first[0] == 0 and linbandit(line) == first
    status, _, err = linbandit(f"{line} --seed 1")
    assert status == 2 and "another study" in err
