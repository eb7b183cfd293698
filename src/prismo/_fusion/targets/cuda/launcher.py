"""A dispatch as one CUDA kernel."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import cupy as cp

from ...._runtimes import cupy as runtime
from ...emit import cuda_source
from ...plan.dispatches import Dispatch
from ..base import Launch, Listing
from ..interpreting import warn_once


class _Form:
    """A dispatch as a kernel, with or without wide loads."""

    def __init__(self, dispatch: Dispatch, is_aligned: bool) -> None:
        self.body = body = cuda_source.body_of(dispatch, is_aligned)
        self.parts = cuda_source.emit(body)
        self.size, self.record = cuda_source.arguments(body)
        self.function = _compiled("".join(self.parts))
        self.demands = [
            (region.access.slot, offset, alignment)
            for region, offset, _, alignment in body.arrays
            if alignment > 1
        ]


class Dispatched(Launch):
    def __init__(self, kernels: Dispatch, interpreted: Launch) -> None:
        self._kernels, self._interpreted = kernels, interpreted
        self._wide = _Form(kernels, True)
        self._last: _Form | None = None

    @cached_property
    def _narrow(self) -> _Form:
        return _Form(self._kernels, False)

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        form = self._wide
        for slot, offset, alignment in form.demands:
            if (addresses[slot] + offset) % alignment:
                form = self._narrow
                break
        if form.size <= cuda_source.MAX_ARGUMENT_BYTES:
            try:
                form.function(
                    form.body.blocks, form.body.threads, (form.record(addresses, scalars),)
                )
            except cp.cuda.compiler.CompileException as error:
                warn_once(str(error))
            else:
                self._last = form
                return
        self._last = None
        self._interpreted.run(arrays, addresses, scalars)

    def listing(self) -> Iterable[Listing]:
        return [(self._kernels, self._last.parts)] if self._last else self._interpreted.listing()


@lru_cache(maxsize=512)
def _compiled(source: str) -> Any:
    return runtime.exact_kernel(source, "kernel")
