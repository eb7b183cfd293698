"""Build the C libraries that are the same for every program, and print their files' names."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .._fusion import libraries
from .._native import loader, pool, toolchain
from .._native.installed import Library
from .._stream import on_numpy


def _installed(library: Library) -> Path | None:
    """Whatever goes wrong does so again at its first use, which says why."""
    with suppress(OSError, toolchain.CompileError, loader.UnsoundError):
        return library.install()
    return None


def main() -> None:
    with ThreadPoolExecutor(pool.thread_count()) as threads:
        for path in filter(None, threads.map(_installed, [*libraries(), on_numpy.LIBRARY])):
            print(path.name)


if __name__ == "__main__":
    main()
