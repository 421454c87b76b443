import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from saveables import ARMS, FORMAT_1, KINDS, MEANS, contents, play, step, used
from self_scaling_model import PlainModel

import linbandit_fast as lb

FIXTURES = Path(__file__).parent


def test_every_class_that_can_be_saved_is_covered():
    public = {name for name in lb.__all__ if hasattr(getattr(lb, name), "save")}
    assert {*public, "Encoder"} == {kind.partition("-")[0] for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_the_newest_format_is_written(kind, tmp_path):
    used(kind).save(tmp_path / "state")
    assert contents(tmp_path / "state")["format"] == 3


@pytest.mark.parametrize("how", ["file", "pickle", "deepcopy"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("no_wait_for_the_disk")
def test_a_restart_between_every_round_changes_no_choice(kind, how, tmp_path):
    def by_file(thing):
        thing.save(tmp_path / "state")
        return lb.load(tmp_path / "state")

    restart = {
        "file": by_file,
        "pickle": lambda thing: pickle.loads(pickle.dumps(thing)),
        "deepcopy": copy.deepcopy,
    }[how]
    thing, chosen = KINDS[kind](), []
    for round_ in range(40):
        thing = restart(thing)
        chosen.append(step(thing, round_))
    assert chosen == play(KINDS[kind](), range(40))


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_every_format_open_whole(kind, tmp_path):
    """These files are never rewritten: every later release must open them."""
    thing = lb.load(FIXTURES / f"format-{1 if kind in FORMAT_1 else 2}" / f"{kind}.npz")
    assert type(thing) is type(KINDS[kind]())
    thing.save(tmp_path / "again")
    assert play(thing, range(7, 12)) == play(lb.load(tmp_path / "again"), range(7, 12))


@pytest.mark.parametrize("kind", ["StaticDesign", "ODLinBAI"])
def test_a_budget_of_format_1_is_kept_though_the_rank_is_now_higher(kind):
    """The arms are 1, y and y² for four years, in float32. Release 0.1 gave them rank 2."""
    search, pulls = lb.load(FIXTURES / "format-1" / f"{kind}-lower-rank.npz"), 0
    while not search.done:
        pulls += len(rows := search.select_many(999))
        search.update_many(rows, rows)
    assert pulls == search.budget == {"StaticDesign": 2, "ODLinBAI": 100}[kind]
    assert search.recommend() == 3


def test_a_posterior_of_format_1_keeps_its_meaning():
    rows, noise = np.arange(7) % 5, (np.arange(7) * 5 % 8 - 3.5) / 8
    weighted = ARMS[rows].T * 0.875 ** np.arange(7)[::-1]
    inverse = np.linalg.inv(np.eye(3) / 16 + weighted @ ARMS[rows])
    mean = inverse @ (np.array([0, 0.5, 0]) / 16 + weighted @ (MEANS[rows] + noise))
    post = lb.load(FIXTURES / "format-1" / "Posterior.npz")
    np.testing.assert_allclose([post.mean, *post.covariance], [mean, *inverse / 4])


def test_a_posterior_of_format_2_keeps_its_meaning():
    post, plain = lb.load(FIXTURES / "format-2" / "Posterior-auto.npz"), PlainModel(1, 3, 0.875)
    for round_ in range(30):
        plain.update(0, ARMS[round_ % 5], MEANS[round_ % 5] + (round_ * 5 % 8 - 3.5) / 8)
        if round_ >= 7:
            step(post, round_)
        if round_ >= 6:
            found = post.predict(ARMS), post.width(ARMS)
            np.testing.assert_allclose(found, plain.means_and_widths(0, ARMS))


def test_the_file_is_exactly_the_path_and_keeps_its_permissions(tmp_path):
    path, link = tmp_path / "state.bin", tmp_path / "link"
    used("LinTS").save(str(path))
    path.chmod(0o640)
    link.symlink_to(path)
    used("Uniform").save(link)
    assert sorted(tmp_path.iterdir()) == [link, path]
    assert (path.stat().st_mode & 0o777, type(lb.load(path))) == (0o640, lb.Uniform)


def test_a_subclass_is_not_saved_as_its_parent(tmp_path):
    class Mine(lb.LinTS):
        pass

    for thing in (Mine([[1]]), lb.OnlineToBatch(Mine([[1]]), budget=3)):
        with pytest.raises(TypeError, match="pickle"):
            thing.save(tmp_path / "state")
    assert not list(tmp_path.iterdir())
