import errno
import os
import stat
import struct

import pytest

from linbandit_fast._support.files import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these are POSIX permissions")
ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
# The owner and user 1234 may read and write, the group may read, and others may do nothing.
ENTRIES = [(1, 6, -1), (2, 6, 1234), (4, 4, -1), (16, 6, -1), (32, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "state").write_bytes(b"old")
    path.chmod(0o640)
    return path


def save(path, **options):
    with replacing(str(path), **options) as file:
        file.write(b"new")
    assert path.read_bytes() == b"new"
    return stat.S_IMODE(path.stat().st_mode)


def give_acl(path, name):
    try:
        os.setxattr(path, name, ACL)
    except (AttributeError, OSError):
        pytest.skip("this file system has no ACLs")


def refuse(*_):
    raise PermissionError(errno.EPERM, "Operation not permitted")


def test_an_acl_is_kept(path):
    give_acl(path, ACCESS)
    save(path)
    assert os.getxattr(path, ACCESS) == ACL


def test_the_group_gains_nothing_if_an_acl_cannot_be_kept(path, monkeypatch):
    give_acl(path, ACCESS)
    monkeypatch.setattr(os, "setxattr", refuse)
    assert save(path) == 0o600


def test_a_file_does_not_gain_the_acl_of_its_folder(path):
    give_acl(path.parent, DEFAULT)
    assert (save(path), ACCESS in os.listxattr(path)) == (0o640, False)


def test_a_drive_that_refuses_chmod_is_written_to(path, monkeypatch):
    monkeypatch.setattr(os, "chmod", refuse)
    assert save(path) & ~0o640 == 0


def test_the_folder_is_synced_once_the_file_is_in_place(path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda f: synced.append((os.fstat(f).st_ino, path.read_text()))
    )
    save(path)
    assert synced == [(path.stat().st_ino, "old"), (path.parent.stat().st_ino, "new")]


def test_private_is_for_a_new_file_only(path):
    assert (save(path, private=True), save(path.with_name("b"), private=True)) == (0o640, 0o600)
