"""Compiled libraries on disk, in a folder that only this user can write to."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_LIBRARIES = 1024


def location() -> Path:
    return platformdirs.user_cache_path("prismo") / "kernels"


def private_folder() -> Path | None:
    """The cache's folder; None if there can be none, or if someone else could put code in it."""
    folder = location()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    return folder if status.st_uid == os.getuid() and not status.st_mode & 0o022 else None


def find(folder: Path, key: str) -> Path | None:
    """The library with this key, if it is whole. Loading a truncated one kills the process."""
    library = folder / f"{key}.so"
    try:
        if _checksum(library) != library.with_suffix(".sha256").read_bytes():
            return None
    except OSError:
        return None
    with suppress(OSError):
        os.utime(library)  # The least recently used are the first to go.
    return library


def store(folder: Path, key: str, built: Path) -> None:
    """Move in a library that was built in a subfolder. Renaming is atomic, so races are safe."""
    checksum = built.with_suffix(".sha256")
    checksum.write_bytes(_checksum(built))
    for file in (built, checksum):
        file.chmod(0o644)
        file.replace(folder / f"{key}{file.suffix}")
    tidy(folder)


def tidy(folder: Path) -> None:
    if len(names := [x for x in os.listdir(folder) if x.endswith(".so")]) > MAX_LIBRARIES:
        libraries = sorted(map(folder.joinpath, names), key=os.path.getmtime)
        for library in libraries[: -MAX_LIBRARIES * 7 // 8]:
            library.unlink()
            library.with_suffix(".sha256").unlink(missing_ok=True)


def _checksum(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).hexdigest().encode()
