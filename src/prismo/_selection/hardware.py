"""What a target's device is, and how its memory stands."""

from .._values.records import DeviceInfo, MemoryInfo
from . import targets
from .selector import home_of


def device_info(target: object = None) -> DeviceInfo:
    """Describe the device on which a target runs.

    Parameters
    ----------
    target
        Anything that `namespace` takes.

    Returns
    -------
    DeviceInfo
        A frozen record: `device`, the hardware's `name`, `total_memory` in bytes, and
        `compute_capability`, which is ``(major, minor)`` on CUDA and None elsewhere.

    Examples
    --------
    >>> info = device_info("cpu")
    >>> info.device, info.compute_capability
    (Device('cpu'), None)
    """
    home = home_of(target)
    return targets.runtime_of(home).device_info(home)


def memory_info(target: object = None) -> MemoryInfo:
    """Report the memory of a target's device. Lazy arrays count once they are computed.

    On CuPy the last two are those of its default pool. On MLX, doubles do not count, because NumPy
    holds them. For Dask the figures are this process's, and not a cluster's.

    Parameters
    ----------
    target
        Anything that `namespace` takes.

    Returns
    -------
    MemoryInfo
        A frozen record, in bytes. `total` and `free` are the device's. `used` is held by this
        process's arrays (on NumPy, by the whole process), and `cached` is kept by the library for
        reuse. None marks what the library cannot know.

    Examples
    --------
    >>> memory = memory_info("cpu")
    >>> 0 < memory.used < memory.total
    True
    """
    home = home_of(target)
    return targets.runtime_of(home).memory_info(home)


def free_memory(target: object = None) -> None:
    """Hand the blocks that a target's library has cached back to the system.

    Arrays that are alive keep their memory, so delete those that you no longer need first.

    On CuPy it empties the default pool and that of pinned host memory. On MLX it first finishes
    pending work, and a view from `to_numpy` keeps its array's memory. Both libraries reuse their
    own caches, so this is for making room for another library or process. On NumPy it frees the
    blocks that `fuse` keeps for its results.

    Parameters
    ----------
    target
        Anything that `namespace` takes.

    Examples
    --------
    >>> free_memory("auto")
    """
    home = home_of(target)
    targets.runtime_of(home).free_memory(home)
