"""Writing a file so that a crash leaves the old one or the new one, whole."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A draft that takes the place of `path` in one step, with its permissions and its owner."""
    old = os.stat(path) if os.path.exists(path) else None
    if os.path.basename(path) in ("", ".", "..") or (old and stat.S_ISDIR(old.st_mode)):
        raise IsADirectoryError(errno.EISDIR, "this names a folder; name a file", path)
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "this is a pipe or a device; name a regular file", path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".linbandit-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if old:
                # Only root may give a file away, though others may keep its group.
                for owner in (-1, old.st_uid) if hasattr(os, "chown") else ():
                    with suppress(OSError):
                        os.chown(draft, owner, old.st_gid)
                os.chmod(draft, stat.S_IMODE(old.st_mode))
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
