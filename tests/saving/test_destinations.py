import os

import pytest
from saveables import used

import linbandit_fast as lb


@pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away"
)
def test_the_owner_is_kept(tmp_path):
    (path := tmp_path / "state").touch()
    os.chown(path, 1234, 5678)
    used("LinTS").save(path)
    assert (path.stat().st_uid, path.stat().st_gid, type(lb.load(path))) == (1234, 5678, lb.LinTS)


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with pytest.raises(OSError, match="regular file"):
        used("LinTS").save(path)
    assert (path.is_fifo(), list(tmp_path.iterdir())) == (True, [path])


@pytest.mark.parametrize("ending", ["nodir/", "nodir/.", ""])
def test_the_name_of_a_folder_is_refused(tmp_path, ending):
    with pytest.raises(IsADirectoryError, match="name a file"):
        used("LinTS").save(f"{tmp_path}/{ending}")
    assert not list(tmp_path.iterdir())
