import pytest
from saveables import KINDS, ROUTES, contents, play, restarted, step, used

import linbandit_fast as lb


def test_every_class_that_can_be_saved_is_covered():
    modules = [lb, lb.tables, lb.spaces]
    public = {name for m in modules for name in m.__all__ if hasattr(getattr(m, name), "save")}
    assert public - {"Oracle"} == {kind.partition("-")[0] for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_the_newest_format_is_written(kind, tmp_path):
    used(kind).save(tmp_path / "state")
    assert contents(tmp_path / "state")["format"] == 3


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("no_wait_for_the_disk")
def test_a_restart_between_every_round_changes_no_choice(kind, route, tmp_path):
    thing, chosen = KINDS[kind](), []
    for round_ in range(40):
        thing = restarted(thing, route, tmp_path)
        chosen.append(step(thing, round_))
    assert chosen == play(KINDS[kind](), range(40))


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
