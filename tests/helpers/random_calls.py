"""Random calls of the standard's functions, as text, and their comparison with array-api-strict.

A call that array-api-strict refuses is outside the standard, and proves nothing.
"""

import random
import re
import warnings

import array_api_strict
import numpy as np

import prismo

from calls import BINARY, UNARY

REDUCTIONS = "all any count_nonzero max mean min prod std sum var".split()
MATRICES = "cholesky det eigvalsh inv matrix_rank pinv slogdet svdvals".split()

# x and y broadcast, z is like x, v is a vector, m is a stack of positive-definite matrices, i holds
# small integers, and c is a Python scalar of the kind of x. `draw` fills in the fields.
FORMS = [
    *(f"xp.{name}(x)" for name in UNARY),
    *(f"xp.{name}({both})" for name in BINARY for both in ("x, y", "x, c", "c, x")),
    *(f"xp.{name}(x, axis={{axes}}, keepdims={{flag}})" for name in REDUCTIONS),
    *(f"xp.{name}(x, axis={{axes}}, correction={{real}})" for name in ("std", "var")),
    *(f"xp.{name}(x, axis={{axes}}, dtype=y.dtype)" for name in ("sum", "prod")),
    *(f"xp.arg{end}(x, axis={{one}}, keepdims={{flag}})" for end in ("min", "max")),
    *(f"xp.{name}(x, axis={{axis}}, descending={{flag}})" for name in ("sort", "argsort")),
    *(f"xp.cumulative_{n}(x, axis={{one}}, include_initial={{flag}})" for n in ("sum", "prod")),
    *(f"xp.{name}_like(x)" for name in ("ones", "zeros")),
    *(f"xp.{name}(x, k={{k}})" for name in ("tril", "triu")),
    *(f"xp.linalg.{name}(m)" for name in MATRICES),
    *(f"xp.fft.{n}(x, n={{length}}, axis={{axis}}, norm={{norm}})" for n in ("fft", "rfft")),
    *(f"xp.fft.{n}(x, n={{length}}, axis={{axis}})" for n in ("ifft", "irfft", "hfft", "ihfft")),
    *(f"xp.fft.{n}(x, s=(-1, 3), axes=(0, -1))" for n in ("fftn", "ifftn", "rfftn")),
    *(f"xp.fft.{name}(x, axes={{axes}})" for name in ("fftshift", "ifftshift")),
    *(f"xp.fft.{name}({{n}} + 1, d=0.5, dtype=x.dtype)" for name in ("fftfreq", "rfftfreq")),
    *"""
    xp.arange({k}, {n}, {step}, dtype=x.dtype)
    xp.asarray(x, copy=True)
    xp.astype(x, x.dtype)
    xp.astype(x, xp.bool)
    xp.broadcast_arrays(x, y)
    xp.broadcast_shapes(x.shape, y.shape)
    xp.broadcast_to(x, (2, *x.shape))
    xp.can_cast(x.dtype, y.dtype)
    xp.clip(x)
    xp.clip(x, c, None)
    xp.clip(x, max=z)
    xp.concat([x], axis={one})
    xp.concat([x, xp.astype(z, y.dtype)], axis={one})
    xp.diff(x, axis={axis}, n={n})
    xp.diff(x, axis={axis}, n={n} + 1, prepend=z, append=z)
    xp.expand_dims(x, axis={axis})
    xp.eye({n}, 3, k={k}, dtype=x.dtype)
    xp.flip(x, axis={axes})
    xp.from_dlpack(x, copy=True)
    xp.full((2,), c, dtype=x.dtype)
    xp.full_like(x, c)
    xp.isin(x, y)
    xp.isin(x, c)
    xp.isin(c, x)
    xp.linspace({k}, c, {n}, dtype=x.dtype, endpoint={flag})
    xp.matmul(x, xp.matrix_transpose(z))
    xp.meshgrid(v, v, indexing='ij')
    xp.meshgrid(v)
    xp.moveaxis(x, {axis}, 0)
    xp.nonzero(x)
    xp.permute_dims(x, tuple(range(-1, -x.ndim - 1, -1)))
    xp.repeat(x, {n}, axis={one})
    xp.repeat(x, xp.abs(i[:1]), axis={one})
    xp.reshape(x, (-1,), copy=True)
    xp.result_type(x, y, c) == xp.result_type(x, y)
    xp.roll(x, {k}, axis={axes})
    xp.roll(x, ({k}, {n}), axis=(0, -1))
    xp.searchsorted(xp.sort(v), x, side={side})
    xp.searchsorted(xp.sort(v), y, side={side})
    xp.searchsorted(v, x, sorter=xp.argsort(v))
    xp.searchsorted(xp.sort(v), c)
    xp.squeeze(x[None, ...], axis=0)
    xp.stack([x, xp.astype(z, y.dtype)], axis={axis})
    xp.take(x, i, axis={one})
    xp.take(xp.arange(300), i)
    xp.take_along_axis(x, xp.reshape(i, (-1, *[1] * (x.ndim - 1))), axis=0)
    xp.take_along_axis(xp.arange(300), i)
    xp.tensordot(x, z, axes=(({axis},), ({axis},)))
    xp.tensordot(x, y, axes=0)
    xp.tile(x, ({n}, 1))
    xp.tile(x, ())
    xp.unstack(x, axis={axis})
    xp.vecdot(x, z, axis=-1)
    xp.where(x == z, x, y)
    xp.where(x == z, c, x)
    in_order(xp, xp.unique_all(x))
    in_order(xp, xp.unique_counts(x))
    in_order(xp, xp.unique_inverse(x))
    in_order(xp, [xp.unique_values(x)])
    xp.linalg.cholesky(m, upper=True)
    xp.linalg.cross(x, z)
    xp.linalg.diagonal(x, offset={k})
    xp.linalg.matrix_norm(m, ord={matrix_order}, keepdims={flag})
    xp.linalg.matrix_power(m, {k})
    xp.linalg.matrix_rank(m, rtol=0.5)
    xp.linalg.outer(v, xp.astype(v, y.dtype))
    xp.linalg.pinv(m, rtol=0.5)
    xp.linalg.solve(m, m[0, 0, :])
    xp.linalg.solve(m, m[0, ...])
    xp.linalg.trace(x, offset={k})
    xp.linalg.vecdot(x, z)
    xp.linalg.vector_norm(x, axis={axes}, ord={order}, keepdims={flag})
    """.strip().split("\n    "),
]


def values(rng, shape, dtype, is_special):
    kind = np.dtype(dtype).kind
    pool = {"b": [0, 1], "u": [0, 1, 2, 3, 7], "i": [-7, -2, -1, 0, 1, 2, 3]}.get(kind)
    if pool is None:
        pool = [-2.5, -1, -0.375, 0.0, 0.25, 0.5, 1.5, 3]
        pool += [-0.0, np.inf, -np.inf, np.nan, np.nan] * is_special
    parts = [rng.choice(pool) for _ in range(int(np.prod(shape)) * (1 + (kind == "c")))]
    return np.array(parts, np.empty(0, dtype).real.dtype).view(dtype).reshape(shape)


def draw(rng, form, dtypes):
    """A call of this form, and the values of its names."""
    shape = rng.choice([(), (0,), (1,), (3,), (37,), (2, 3), (3, 3), (0, 3), (2, 1, 3)])
    dtype = rng.choice(dtypes)
    kinds = next(k for k in ("b", "iu", "fc") if np.dtype(dtype).kind in k)
    other = rng.choice([name for name in dtypes if np.dtype(name).kind in kinds])
    # The standard says nothing of NaN in these, or of complex infinities in most others.
    is_open = any(word in form for word in ("sort", "arg", "fft", "linalg", "dot", "matmul"))
    is_kept = "unique" in form or any(f".{n}(" in form for n in ("add", "subtract", "round"))
    is_real = "c" not in (np.dtype(dtype).kind, np.dtype(other).kind)
    is_special = not is_open and (is_real or is_kept) and rng.random() < 0.5
    root = values(rng, (2, 3, 3), dtype, False)
    names = {
        "x": values(rng, shape, dtype, is_special),
        "y": values(rng, rng.choice([shape, shape[1:], ()]), other, is_special),
        "z": values(rng, shape, dtype, is_special),
        "v": values(rng, (rng.choice([0, 1, 5]),), dtype, is_special),
        "m": (root @ root.conj().mT + 9 * np.eye(3)).astype(dtype),
        "i": values(rng, (2,), rng.choice(["int8", "uint8", "int32", "int64"]), False),
        "c": values(rng, (), dtype, is_special).item(),
    }
    axis = rng.randrange(-len(shape), len(shape)) if shape else 0
    fields = {
        "axis": [axis],
        "one": [axis, None],
        "axes": [axis, None, (), (axis,), (0, -1)],
        "flag": [True, False],
        "real": [0, 1, 0.5, 1.0],
        "k": range(-2, 3),
        "n": range(4),
        "step": [1, 2, -1],
        "length": [None, 2, 5],
        "norm": ["'ortho'", "'forward'", "'backward'"],
        "side": ["'left'", "'right'"],
        "order": [0, 1, 2, 3, -1, 0.5, "xp.inf", "-xp.inf"],
        "matrix_order": ["'fro'", "'nuc'", 1, 2, -1, -2, "xp.inf"],
    }
    return form.format(**{key: rng.choice(pool) for key, pool in fields.items()}), names


def is_promised(source, names):
    """False for the calls that array-api-strict takes, though the standard leaves them open."""
    name, x = source.partition("(")[0].rpartition(".")[2], names["x"]
    if name in ("floor_divide", "remainder", "pow", "reciprocal") or "_shift" in name:
        operands = [names[key] for key in re.findall(r"\b[xyc]\b", source)]
        if x.dtype.kind in "iu":
            is_division = name in ("floor_divide", "remainder")
            return np.all(operands[-1] != 0 if is_division else operands[-1] >= 0)
        if name == "floor_divide":  # There it follows Python, as NumPy does.
            return not any(np.isinf(operand).any() for operand in operands)
        return not any(map(np.iscomplexobj, operands)) or np.all(operands[0] != 0)
    if name in ("linspace", "matrix_rank"):
        return x.dtype.kind in "fc" and np.isfinite(names["c"])
    if name == "vector_norm" and not x.size:
        return "inf" not in source and "ord=-" not in source
    if name in ("irfft", "hfft") and not x.size:  # NumPy reads memory that it has not written.
        return "axis=-1" in source and x.shape[-1] > 0
    if name == "arange":
        return x.dtype.kind != "u" or "-" not in source
    if "axes=(0, -1)" in source:
        return x.ndim > 1
    if re.search(r"axis=\(?0", source) and name not in ("expand_dims", "squeeze", "stack"):
        return x.ndim > 0 and (x.size > 0 or "take" not in name)
    along = "argsort sort cumulative_sum cumulative_prod diff repeat take take_along_axis".split()
    return name not in along or (x.ndim > 0 and (x.size > 0 or "take" not in name))


def in_order(xp, result):
    """What a set function found, in a form that does not depend on the order of its values."""
    found = prismo.to_numpy(result[0])
    known = ~np.isnan(found)
    if found.dtype.kind == "c":  # It is open which part of a NaN is NaN.
        found = np.where(known, found, np.nan)
    order = np.flatnonzero(known)[np.argsort(found[known])]
    fields = [found[order] + 0, np.sum(~known)]
    for name in ("indices", "counts"):
        if hasattr(result, name):
            field = prismo.to_numpy(getattr(result, name))
            fields += [field[order], np.sort(field[~known])]
    if hasattr(result, "inverse_indices"):
        inverse = prismo.to_numpy(result.inverse_indices)
        fields += [found[inverse] + 0, np.unique(inverse).size]
    return [xp.asarray(np.array(field)) for field in fields]


def outcome(xp, source, names):
    """Each result on the host, and whether it shares an argument's memory."""
    arrays = {k: xp.asarray(v.copy()) for k, v in names.items() if isinstance(v, np.ndarray)}
    result = eval(source, {"xp": xp, "in_order": in_order, **names, **arrays})
    results = map(prismo.to_numpy, result if isinstance(result, tuple | list) else [result])
    given = list(map(prismo.to_numpy, arrays.values()))
    for name, after in zip(arrays, given, strict=True):
        assert after.tobytes() == names[name].tobytes(), f"it wrote to {name}"
    return [(r, any(np.shares_memory(r, x) for x in given)) for r in results]


def fault(xp, source, names, is_mutable):
    """How a call differs from array-api-strict's: "" if it does not, and None if that refuses."""
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = outcome(array_api_strict, source, names)
        except Exception:
            return None
        try:
            actual = outcome(xp, source, names)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
    if len(actual) != len(expected):
        return f"{len(actual)} results in place of {len(expected)}"
    for (ours, is_shared), (theirs, may_share) in zip(actual, expected, strict=True):
        # PyTorch has no sums in uint64.
        if theirs.dtype == np.uint64 and "uint64" not in xp.__array_namespace_info__().dtypes():
            theirs = theirs.astype(np.int64)
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{ours.dtype}{ours.shape} in place of {theirs.dtype}{theirs.shape}"
        if is_mutable and is_shared and not may_share:
            return "the result shares an argument's memory"
        tolerance = 300 * np.finfo(ours.dtype).eps if ours.dtype.kind in "fc" else 0
        for part in (np.real, np.imag) if not np.isfinite(theirs).all() else (np.asarray,):
            if not np.allclose(part(ours), part(theirs), tolerance, tolerance, equal_nan=True):
                return f"values: {ours} in place of {theirs}"
    return ""


def faults(xp, seed, count, is_mutable, forms=FORMS, dtypes=None):
    """Make `count` calls of each form, and yield each with its names and what is wrong, if any."""
    dtypes = dtypes or list(xp.__array_namespace_info__().dtypes())
    for form in forms:
        rng, made = random.Random(f"{seed} {form}"), 0
        for _ in range(count * 40):
            source, names = draw(rng, form, dtypes)
            found = fault(xp, source, names, is_mutable) if is_promised(source, names) else None
            if found is not None:
                yield source, names, found
                if (made := made + 1) == count:
                    break
