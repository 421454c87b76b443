"""Writing a file so that a crash leaves the old one or the new one, whole."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_ACL = "system.posix_acl_access"


@contextmanager
def replacing(path: str, *, private: bool = False) -> Iterator[BinaryIO]:
    """A draft that takes the place of `path` in one step, with its owner and permissions.

    With `private`, a new file is readable by its owner alone.
    """
    old = os.stat(path) if os.path.exists(path) else None
    if os.path.basename(path) in ("", ".", "..") or (old and stat.S_ISDIR(old.st_mode)):
        raise IsADirectoryError(errno.EISDIR, "this names a folder; name a file", path)
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "this is a pipe or a device; name a regular file", path)
    folder = os.path.dirname(target := os.path.realpath(path))
    draft = os.path.join(folder, f".linbandit-{os.urandom(8).hex()}.tmp")
    mode = 0o600 if private else 0o666
    if old:  # until the draft has the old group and ACL, its group may do no more than anyone
        mode = old.st_mode & (0o707 | (old.st_mode & 0o007) << 3)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                with suppress(OSError):  # many network and removable drives keep no permissions
                    _copy_permissions(target, old, draft, mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        error.filename = path
        del error.filename2
        raise
    finally:
        with suppress(OSError):
            os.unlink(draft)
    with suppress(OSError):  # Windows cannot open a folder
        entry = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(entry)  # or a power cut could undo the renaming
        finally:
            os.close(entry)


def _copy_permissions(target: str, old: os.stat_result, draft: str, least: int) -> None:
    # Only root may give a file away, though others may keep its group.
    for owner in (-1, old.st_uid) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(draft, owner, old.st_gid)
    if os.stat(draft).st_gid != old.st_gid:
        return os.chmod(draft, least)
    # With an ACL, a mode's bits for the group are the most that anyone on the list may do.
    if _has_acl(target):
        os.setxattr(draft, _ACL, os.getxattr(target, _ACL))
    elif _has_acl(draft):  # from the folder
        os.removexattr(draft, _ACL)
    os.chmod(draft, stat.S_IMODE(old.st_mode))


def _has_acl(path: str) -> bool:
    with suppress(OSError):
        return sys.platform == "linux" and _ACL in os.listxattr(path)
    return False
