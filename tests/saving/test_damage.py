import io
import json
import multiprocessing
import os
import time
import zipfile

import numpy as np
import pytest
from harness import traced
from saveables import FORMAT_1, KINDS, contents, encoded, used

import linbandit_fast as lb


@pytest.fixture
def path(tmp_path):
    used("LinTS").save(tmp_path / "state.npz")
    return tmp_path / "state.npz"


def rewrite(path, **changes):
    np.savez(path, **{**contents(path), **changes})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "truncated"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: np.savez(path, weights=np.ones(3)), "another program"),
        (lambda path: np.savez(path, format="csr"), "another program"),
        (lambda path: rewrite(path, format=4), "format 4 is newer"),
        (lambda path: rewrite(path, **{"posterior.target": np.ones(4)}), "shapes disagree"),
        (lambda path: rewrite(path, **{"arms.features": np.ones((6, 2))}), "must have 2 features"),
        (lambda path: rewrite(path, **{"posterior.diagonal": -np.ones(3)}), "positive definite"),
        (lambda path: rewrite(path, **{"posterior.upper": np.full(3, np.nan)}), "not finite"),
        (lambda path: rewrite(path, **{"arms.retired": [6]}), "retired"),
        (lambda path: rewrite(path, random=np.array([print] * 32)), "real numbers, not object"),
        (lambda path: rewrite(path, random=np.ones(32)), "must hold uint8, not float64"),
        (lambda path: rewrite(path, description=encoded({"kind": "Linear"})), "kind cannot be"),
        (lambda path: np.savez_compressed(path, **contents(path)), "compressed"),
    ],
)
def test_the_error_says_what_is_wrong(path, damage, message):
    damage(path)
    with pytest.raises(ValueError, match=message):
        lb.load(path)


def test_declared_sizes_are_refused_before_memory_is_taken(path):
    header = io.BytesIO()
    declared = {"descr": "<f4", "fortran_order": False, "shape": (10**8, 3)}
    np.lib.format.write_array_header_1_0(header, declared)
    np.savez(
        path, **{name: data for name, data in contents(path).items() if name != "arms.features"}
    )
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("arms.features.npy", header.getvalue())
    lb.load  # noqa: B018  Its import is not part of the measurement.
    with traced() as memory, pytest.raises(ValueError, match="declares the shape"):
        lb.load(path)
    assert memory.peak < 2**20


@pytest.mark.usefixtures("no_wait_for_the_disk")
@pytest.mark.parametrize("kind", KINDS)
def test_corrupt_bytes_give_a_value_error_or_the_original(kind, tmp_path):
    """There are over 10,000 corruptions in all. The container is the same in every format."""
    rng, path = np.random.default_rng(list(kind.encode())), tmp_path / "state"
    used(kind).save(path)
    whole, state = path.read_bytes(), contents(path)
    for trial in range(600 if kind in FORMAT_1 else 50):
        damaged, at, span = bytearray(whole), rng.integers(len(whole)), rng.integers(1, 30)
        match trial % 5:
            case 0 | 1:
                damaged[at] ^= 1 << rng.integers(8)
            case 2:
                damaged[at : at + span] = rng.bytes(span)
            case 3:
                damaged[at : at + span] = rng.bytes(rng.integers(30))
            case 4:
                del damaged[at:]
        path = tmp_path / str(trial)
        path.write_bytes(damaged)
        try:
            thing = lb.load(path)
        except ValueError:
            continue
        thing.save(path)
        np.testing.assert_equal(contents(path), state)


def leaves(tree):
    for key, value in tree.items():
        yield tree, key
        if isinstance(value, dict):
            yield from leaves(value)


@pytest.mark.parametrize("kind", KINDS)
def test_wrong_values_behind_a_right_checksum_are_refused(kind, tmp_path):
    path = tmp_path / "state.npz"
    used(kind).save(path)
    state = contents(path)
    description = json.loads(state["description"].tobytes())
    wrong = []
    for tree, key in list(leaves(description)):
        kept = tree[key]
        for tree[key] in ("text", [1], -1, float("nan")):
            # A bound on rewards may be negative, and a product may have one factor.
            if (key, tree[key]) not in [("best_possible", -1), ("sizes", [1])]:
                wrong.append((key, {"description": encoded(description)}))
        tree[key] = kept
    for name, array in state.items():
        wrong += [(name, {name: array[np.newaxis]}), (name, {name: array.astype(complex)})]
        if array.size and array.dtype != np.uint8:
            wrong.append(
                (name, {name: np.full(array.shape, np.inf if array.dtype.kind == "f" else -1)})
            )
    for name, change in wrong:
        np.savez(path, **{**state, **change})
        with pytest.raises(ValueError, match="cannot load"):
            lb.load(path)
            pytest.fail(f"a wrong {name} was accepted")


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"state\.npz'$"):
        used("Uniform").save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_process_killed_while_saving_leaves_a_file_that_opens(tmp_path):
    rng, path, context = (
        np.random.default_rng(0),
        tmp_path / "state",
        multiprocessing.get_context("fork"),
    )
    policy = lb.LinTS(rng.normal(size=(4000, 3)), seed=0)
    policy.save(path)

    def save_for_ever(started):
        started.set()
        while True:
            policy.save(path)

    for _ in range(100):
        child = context.Process(target=save_for_ever, args=[started := context.Event()])
        child.start()
        assert started.wait(30)
        time.sleep(rng.uniform(0, 0.01))
        child.kill()
        child.join()
        assert np.array_equal(lb.load(path).arms.features, policy.arms.features)
    assert len(list(tmp_path.iterdir())) > 10, "too few kills came in the middle of a save"


@pytest.mark.parametrize("kind", KINDS)
def test_a_field_that_this_release_does_not_know_is_refused(kind, tmp_path):
    used(kind).save(path := tmp_path / "state.npz")
    state = contents(path)
    description = json.loads(state["description"].tobytes())
    changes = [{"novelty": np.ones(2)}]
    for tree in [description, *(v for v in description.values() if isinstance(v, dict))]:
        tree["novelty"] = 1
        changes.append({"description": encoded(description)})
        del tree["novelty"]
    for change in changes:
        np.savez(path, **{**state, **change})
        with pytest.raises(ValueError, match="novelty, which this release does not know"):
            lb.load(path)
