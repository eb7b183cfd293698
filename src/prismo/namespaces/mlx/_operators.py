"""Gives the array's operators and special methods the functions that do their work."""

from . import _linear_algebra, _manipulation
from ._core import _convert, _operate, _subscript, interop
from ._core._array import work

work.unary, work.binary = _operate.unary, _operate.binary
work.operator, work.in_place = _operate.operator, _operate.in_place
work.matmul = _linear_algebra.matmul_operator
work.matrix_transpose = _linear_algebra.matrix_transpose
work.permute_dims = _manipulation.permute_dims
work.getitem, work.setitem = _subscript.getitem, _subscript.setitem
work.duplicate = _convert.duplicate
work.as_ndarray = interop.as_ndarray
work.array_ufunc, work.array_function = interop.array_ufunc, interop.array_function
work.export, work.dlpack_device = interop.export, interop.dlpack_device
