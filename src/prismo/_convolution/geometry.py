"""The sizes of one convolution, checked against each other."""

from typing import Any, NamedTuple

from .._values.whole_numbers import integer, integers, is_single

Shape = tuple[int, ...]


class Axis(NamedTuple):
    """The height or the width."""

    length: int
    taps: int
    stride: int
    padding: int
    dilation: int

    @property
    def window(self) -> int:
        """The distance that the kernel covers."""
        return self.dilation * (self.taps - 1) + 1

    @property
    def slack(self) -> int:
        """How far the window can move in the padded input."""
        return self.length + 2 * self.padding - self.window

    @property
    def outputs(self) -> int:
        return self.slack // self.stride + 1


class Geometry(NamedTuple):
    batch: int
    channels: int
    filters: int
    groups: int
    rows: Axis
    columns: Axis

    @property
    def input_shape(self) -> Shape:
        return self.batch, self.channels, self.rows.length, self.columns.length

    @property
    def weight_shape(self) -> Shape:
        return self.filters, self.channels // self.groups, self.rows.taps, self.columns.taps

    @property
    def output_shape(self) -> Shape:
        return self.batch, self.filters, self.rows.outputs, self.columns.outputs


def measure(
    x: Shape, w: Shape, stride: Any, padding: Any, dilation: Any, groups: Any, upstream: Any = None
) -> Geometry:
    """The geometry for an input and a weight of these shapes, and an upstream of that, if any."""
    options = (
        _pair("stride", stride, 1),
        _pair("padding", padding, 0),
        _pair("dilation", dilation, 1),
    )
    groups = integer("groups", groups)
    if groups < 1:
        raise ValueError(f"groups must be at least 1, and is {groups}")

    def misfit(reason: str) -> ValueError:
        return ValueError(f"an input of shape {x} does not fit a weight of shape {w}: {reason}")

    if len(x) != 4 or len(w) != 4:
        raise misfit("they must be (N, C, H, W) and (O, C / groups, KH, KW)")
    if x[1] != w[1] * groups:
        raise misfit(f"with groups={groups} the weight takes {w[1] * groups} channels, not {x[1]}")
    if w[0] % groups:
        raise misfit(f"groups={groups} does not divide the {w[0]} output channels")
    rows, columns = map(Axis, x[2:], w[2:], *options)
    if not rows.taps or not columns.taps:
        raise misfit("the kernel is empty")
    if min(rows.slack, columns.slack) < 0:
        raise misfit(
            f"with dilation {options[2]} the kernel covers {(rows.window, columns.window)}, "
            f"which is more than the input with padding {options[1]}"
        )
    geometry = Geometry(x[0], x[1], w[0], groups, rows, columns)
    if upstream is not None and upstream != geometry.output_shape:
        raise ValueError(
            f"upstream has shape {upstream}, but an input of shape {x} and a weight of shape {w} "
            f"give {geometry.output_shape} with stride {options[0]}, padding {options[1]} and "
            f"dilation {options[2]}"
        )
    return geometry


def _pair(name: str, value: Any, least: int) -> tuple[int, ...]:
    pair = integers(name, value) * (2 if is_single(value) else 1)
    if len(pair) != 2:
        raise ValueError(f"{name} must be an integer or a pair (height, width), not {value!r}")
    if min(pair) < least:
        raise ValueError(f"{name} must be at least {least}, and is {value!r}")
    return pair
