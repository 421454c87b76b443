"""Files as each release wrote them. They are never rewritten: every later release must open them.

`python tests/saving/test_released_files.py` adds the files of the newest format that are missing.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from saveables import ARMS, FORMAT_1, FORMAT_2, KINDS, MEANS, knowledge, play, step, used
from self_scaling_model import PlainModel

import linbandit_fast as lb
from linbandit_fast._saving.migrations import NEWEST_FORMAT

FIXTURES = Path(__file__).parent
# What release 0.2 knew on opening each of its files, and what it then did.
RELEASED = json.loads((FIXTURES / "format-2" / "as-released.json").read_text())


def old_file(kind):
    return FIXTURES / f"format-{1 if kind in FORMAT_1 else 2}" / f"{kind}.npz"


@pytest.mark.parametrize("how", ["file", "pickle", "saved again"])
@pytest.mark.parametrize("kind", FORMAT_1 | FORMAT_2)
def test_what_earlier_releases_stored_opens_whole(kind, how, tmp_path):
    if how == "pickle":
        thing = pickle.loads((FIXTURES / "format-2" / "all.pickle").read_bytes())[kind]
    else:
        thing = lb.load(old_file(kind))
    if how == "saved again":
        thing.save(tmp_path / "again")
        thing = lb.load(tmp_path / "again")
    assert type(thing) is type(KINDS[kind]())
    np.testing.assert_allclose(knowledge(thing), RELEASED[kind]["knows"], rtol=1e-9)
    played = play(thing, range(7, 27))
    assert played == play(lb.load(old_file(kind)), range(7, 27))
    # Learnt scales are heuristics that may change, and a design may differ between processors.
    if "auto" not in kind and not hasattr(thing, "rejected"):
        np.testing.assert_allclose(played, RELEASED[kind]["plays"], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_format_3_open_whole(kind):
    thing, fresh = lb.load(FIXTURES / "format-3" / f"{kind}.npz"), used(kind)
    assert type(thing) is type(fresh)
    np.testing.assert_allclose(knowledge(thing), knowledge(fresh), rtol=1e-6)
    assert len(play(thing, range(7, 12))) == 5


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


if __name__ == "__main__":
    (folder := FIXTURES / f"format-{NEWEST_FORMAT}").mkdir(exist_ok=True)
    for kind in KINDS:
        if not (path := folder / f"{kind}.npz").exists():
            used(kind).save(path)
