import pickle
import pickletools

import numpy as np
import pytest
from saveables import ARMS, KINDS, play, used

import linbandit_fast as lb


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_names_no_private_module(kind):
    words = [str(word) for _, word, _ in pickletools.genops(pickle.dumps(used(kind)))]
    assert [word for word in words if word.endswith(f":{kind.partition('-')[0]}")]
    assert not [word for word in words if "linbandit_fast._" in word]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol_keeps_a_users_attributes(protocol):
    policy = used("LinTS")
    policy.label = "mine"
    twin = pickle.loads(pickle.dumps(policy, protocol))
    assert (twin.label, play(twin, range(9))) == ("mine", play(policy, range(9)))


class Search(lb.GapElimination):
    def __init__(self):
        super().__init__(ARMS, seed=0)
        self._notes = ["mine"]


class Users(lb.DisjointLinTS):
    def __init__(self):
        super().__init__(3, 3, seed=0)
        self._notes = ["mine"]


@pytest.mark.parametrize(("kind", "context"), [(Search, []), (Users, [np.ones(3)])])
def test_a_subclass_with_its_own_constructor_is_pickled_whole(kind, context):
    thing = kind()
    thing.update(thing.select(*context), 1.0, *context)
    twin = pickle.loads(pickle.dumps(thing))
    assert (type(twin), twin._notes, twin.select(*context)) == (
        kind,
        ["mine"],
        thing.select(*context),
    )


def test_a_subclass_inside_the_package_does_not_stop_its_parent_from_loading(tmp_path):
    type("Derived", (lb.LinTS,), {"__module__": "linbandit_fast._derived"})
    used("LinTS").save(tmp_path / "state")
    assert type(lb.load(tmp_path / "state")) is lb.LinTS
