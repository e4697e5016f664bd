"""Replaces a file in one step, so that a failure or a kill leaves the earlier one as it was."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(target: Path) -> Iterator[IO[bytes]]:
    """A stream whose content becomes `target` when the block ends well.

    On Linux the draft has no name until it is complete, so a killed process leaves nothing of it.
    """
    draft = target.with_name(f".svmqp-{uuid.uuid4().hex}.tmp")
    nameless = _nameless_file(target.parent)
    try:
        with draft.open("xb") if nameless is None else open(nameless, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if nameless is not None:  # given any `src_dir_fd`, Python follows the link to the file itself
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> int | None:
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:  # not every file system has them
        return None
