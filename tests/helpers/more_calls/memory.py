"""Scalars, the layout of memory, and floating-point errors."""

TESTED_APART = {
    *".as_integer_ratio .bit_count .denominator .is_integer .numerator isscalar".split(),
    *"complexfloating floating generic inexact integer number signedinteger".split(),
    *"unsignedinteger errstate geterr seterr broadcast flatiter isfortran require".split(),
    *"may_share_memory shares_memory .base .byteswap .data .dump .dumps .flags .setflags".split(),
    *".ctypes .getfield .resize .setfield .strides .to_numpy .tofile".split(),
}
