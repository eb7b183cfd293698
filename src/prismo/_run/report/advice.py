"""What to change, for each of the reasons that `fuse` and the devices give."""

import re

LESS_WORK = "Only less work makes it faster: fewer steps, a coarser grid, or float32 arrays."
BATCHING = (
    "Work on whole arrays, with many elements in each operation, in place of one at a time. "
    "Or keep the innermost loop to numbers and arrays, so that it can be compiled."
)
STAYING = "If that is most of the run, --target numpy may be faster."

_PLOTTING = "Draw or save fewer frames, or collect the data and plot it once, after the loop."
_PARALLEL = "The report sees only the main thread. To see the work by line, run it without workers."
_PACKAGES = {
    "matplotlib mpl_toolkits seaborn PIL imageio": _PLOTTING,
    "threading multiprocessing concurrent queue subprocess joblib selectors": _PARALLEL,
    "pandas xarray": "Call it on whole columns, or take .to_numpy() and compute with NumPy.",
    "random": "Draw all the numbers at once with np.random, before the loop.",
    "scipy sklearn": "Call it less often, on whole arrays, or write the formula with NumPy.",
}

_BREAKS = {
    r"^(matmul|dot|einsum|tensordot|inner|vdot|solve|inv|eig|svd|qr|chol|lstsq|det|polyfit)": (
        "This is tuned linear algebra already. Smaller matrices, float32 or a GPU make it faster."
    ),
    r"^(fft\.)?i?[rh]?fft": (
        "Use lengths with small prime factors, rfft for real data, and transform constants once."
    ),
    r"^(arg|lex)?sort|^unique|^median|^percentile|^quantile": (
        "Sort less often, or a sample. For a few ranks, np.partition is enough."
    ),
    r"single value as a number|needs the values|reads one element": (
        "Test or print such a value only every so many steps, or use np.where in place of if."
    ),
    r"index|mask|selects": (
        "Use slices or np.roll where the indices are regular, and np.where(mask, a, b) for a mask."
    ),
    r"class|subclass": "Convert it to a plain array before the loop, with np.asarray.",
    r"dtype|no kernel computes (it )?(in|for)|does not fit": (
        "Give its arrays one ordinary dtype, such as float64 or float32, before the loop."
    ),
    r"warning|errstate": "Move np.errstate and warnings.catch_warnings off the costly lines.",
    r"C order": "Make its arrays contiguous before the loop, with np.ascontiguousarray.",
}
_OTHER_BREAK = (
    "Do it once before the loop if its inputs do not change, or write it with arithmetic, slices, "
    "np.where and sums, which kernels do."
)
_ON_ITS_OWN = (
    "The device runs it as an operation of its own. Do it once before the loop if its inputs do "
    "not change, or on one large array in place of several small ones."
)

_LOOPS = {
    r"random|\brand|uniform|normal|choice|integers": (
        "Draw all the numbers in one call before the loop, and index that array inside it."
    ),
    r"print|write|format|f-string|\bstr\b": "Print from an outer loop, or after this one.",
    r"append|\blist\b|\bdict\b|\bset\b|comprehension": (
        "Keep the values in arrays that are made before the loop, in place of lists, dicts or sets."
    ),
    r"other than ranges and arrays": "Let it go through a range or an array.",
    r"other threads": "Keep the values that it assigns in local variables of a function.",
    r"types|dtypes": "Give each variable one type throughout, as by starting a sum from 0.0.",
    r"`try`|`with`|exception": "Move the try or with statement out of the loop.",
    r"it calls|every turn needs|it has|it is a": (
        "Move that step out of the loop, or write it with arithmetic on numbers and arrays."
    ),
}

_BYPASSES = {
    r"new shapes": "Keep the shapes the same from call to call: use np.where in place of x[mask].",
    r"compiler|\bcc\b": "Install a C compiler. `prismo info` says which one is found.",
    r"PRISMO_FUSE": "Unset that variable.",
    r"debugger": "Take out breakpoint() and any profiler, or move the costly code to another file.",
    r"bytecode": "Put @prismo.fuse on the costly functions that Numba does not compile.",
    r"generator": "Move its array work into a plain function, and call that.",
    r"imports nothing": "Keep the numbers in NumPy's arrays, and work on those.",
    r"none of its large": _OTHER_BREAK,
}


def for_package(package: str) -> str:
    found = (words for names, words in _PACKAGES.items() if package in names.split())
    other = "Call it less often."
    return next(found, f"{other} If it is NumPy code itself, add --include {package}.")


def for_break(name: str, reason: str, is_on_device: bool) -> str:
    other = _ON_ITS_OWN if is_on_device else _OTHER_BREAK
    return _first(_BREAKS, f"{name.removeprefix('linalg.')}: {reason}", other)


def for_loop(reason: str) -> str:
    return _first(_LOOPS, re.sub(r"\S+:\d+", "", reason), BATCHING)  # A file's name says nothing.


def for_bypass(reason: str) -> str:
    return _first(_BYPASSES, reason, BATCHING)


def _first(table: dict[str, str], text: str, default: str) -> str:
    return next((words for pattern, words in table.items() if re.search(pattern, text)), default)
