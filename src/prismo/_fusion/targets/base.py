"""What recording needs from an array library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from ..costs import Overheads
from ..ir.graph import Traits
from ..ir.maps import BOOL, Access, DType, Form, Shape, followed
from ..ir.operations import COMPLEX, Errors
from ..plan.kernels import Kernel

Listing: TypeAlias = tuple[list[Kernel], list[str]]
"""The kernels of one launch, the definitions that it needs, and last its source."""


class Signature(NamedTuple):
    op: str
    inputs: tuple[DType, ...]
    """The dtype that each operand is cast to."""
    output: DType
    takes_scalar: Callable[[Any], bool] | None = None
    """A test of its scalar operand, if the library computes it in another way for some values."""
    compares_exactly: bool = False
    """Whether it compares integers with floats, and rounds neither."""


class Launch(ABC):
    """Some kernels, ready to run."""

    is_atomic = False
    """Whether it is one call of C, inside which no signal's handler runs."""

    @abstractmethod
    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> Errors | None:
        """Given the array and the address in each slot. The result has the errors that it met."""

    @abstractmethod
    def listing(self) -> Iterable[Listing]:
        """What its last run launched."""


class Target(ABC):
    name: str
    array_class: type
    overheads: Overheads
    subclasses: tuple[type, ...] = ()
    inert_classes: tuple[type, ...] = ()
    """The library's dtypes and devices, which hold no array."""
    traits = Traits()
    own_dtypes: frozenset[DType] | None = None
    """If it is for only some of the library's dtypes, those. `trace/sharing.py` has the rules."""
    wraps_storage = False
    """Whether `storage` may be another object than the array."""
    scalars_stay_pending = False
    """Whether work on scalars is always recorded, since the library's own would be launches too."""
    poses = False
    """Whether its singles may stand for a script's doubles, as `facade` knows."""
    lends = False
    """Whether an array that kernels have taken in may get a lender while their work is pending."""
    views_may_object = False
    """Whether `objects_to_views` can be true."""
    is_general = False
    """Whether its kernels also take reductions, counters, choices and single values."""
    takes_indices = True
    """Whether a general target's kernels read through integer arrays and masks."""
    has_ramps = True
    """Whether its `arange` and `linspace` follow NumPy's formulas, in doubles."""
    complex_functions = COMPLEX
    elements_are_views = False
    """Whether ``x[i, j]`` shares its array's memory."""
    operators_take_shortcuts = True
    """Whether ``**`` on complex numbers may differ from `pow`, as NumPy's does."""
    squares_any_two = False
    """Whether a power must be a square for any exponent that equals 2, and not just a literal."""
    copies_keep_layout = False
    """Whether a cast keeps the order of its argument's axes, though kernels give C order."""
    clips_as_numpy = True
    """Whether the library's own `clip` passes on a bound of NaN, and takes any integer."""
    clips_in_steps = False
    """Whether `clip` is `maximum` and then `minimum`, with their layout and signs of zeros."""
    checks_exponents = True
    """Whether an integer to a negative power is an error."""
    wraps_indices = False
    """Whether an index array wraps around, so that its values need no check."""
    checks_indices = False
    """Whether it checks them all the same, on the device."""
    buffers_copies = True
    """Whether an assignment between overlapping vectors reads all before it writes."""
    has_numpy_s_views = False
    """Whether it gives a view for just the calls for which NumPy does."""
    devices: tuple[object, ...] = (None,)
    """The values of ``device=`` that are sure to mean where kernels run."""

    describe: Callable[[Any], Hashable]
    """A quick key for an array. Arrays with the same key have the same `form` and `is_usable`."""
    address: Callable[[Any], int]
    """Where an array's first element is. A library with no addresses makes them up."""

    def current(self, value: Any = None) -> Target:
        """The target that records for these arrays just now, or for this array or dtype."""
        return self

    def why_not_singles(self, name: str, kinds: list[DType | type], params: Any) -> str | None:
        """If it `poses`, why it cannot give this operation's result in singles."""
        return None

    def remote(self) -> Any:
        """The `Remote` by which loops over its elements run on the host, if it is elsewhere."""
        return None

    def way(self) -> str | None:
        """What runs the kernels, if there is a choice."""
        return None

    @abstractmethod
    def form(self, array: Any) -> Form: ...

    @abstractmethod
    def is_usable(self, array: Any) -> bool:
        """Whether kernels can work on it."""

    def base(self, array: Any) -> Any:
        """What a view keeps alive; None for an array that owns its memory."""
        return array.base

    def storage(self, array: Any) -> Any:
        """What the `base` of its views is, if it owns its memory."""
        return array

    def holder(self, array: Any) -> Any:
        """Another array that it keeps alive, beside its storage, or None."""
        return None

    def objects_to_views(self, array: Any) -> bool:
        """Whether taking a view of it warns, raises or copies, so that only the function may."""
        return False

    def is_scalar(self, array: Any) -> bool:
        """Whether it acts as NumPy's scalars do, which an operator such as ``+=`` never changes."""
        return False

    def as_scalar(self, array: Any) -> Any:
        """The scalar for a 0-d array from `empty`, which is not used again."""
        return array[()]

    def lender(self, array: Any) -> object:
        """Who owns its memory, if that may be seen at another address or by another process."""
        return None

    def are_private(self, views: Iterable[Any]) -> bool:
        """A quick test that these views have no lender."""
        return True

    def has_room(self, size: int) -> bool:
        """Whether so many more bytes are to be had, as far as it can tell."""
        return True

    @abstractmethod
    def empty(self, form: Form) -> Any: ...

    def scratch(self, form: Form) -> Any:
        """The same for a temporary, which only its launches see."""
        return self.empty(form)

    def zeros(self, form: Form) -> Any:
        """For a general target, in C order."""
        raise NotImplementedError

    def anchor(self) -> Any:
        """An array to stand among the operands of a function that takes none."""
        return self.empty(Form(BOOL, (1,), (1,)))

    @abstractmethod
    def broadcast_to(self, array: Any, shape: Shape) -> Any: ...

    def outline(self, dtype: DType, shape: Shape) -> Any:
        """An array that takes no memory, and whose values mean nothing."""
        return self.broadcast_to(self.empty(Form(dtype, (), ())), shape)

    def public(self, dtype: DType) -> Any:
        """The dtype as the library's arrays give it."""
        return dtype

    def obstacle(self) -> str | None:
        """Why nothing may be deferred just now, if that is so."""
        return None

    def device(self) -> Hashable:
        """The current device, on which `accepts` may depend."""
        return None

    @abstractmethod
    def modules(self) -> Iterable[tuple[ModuleType, bool]]:
        """Where the library's functions are so far, and whether there `clip` keeps the dtype."""

    def accepts(self, function: Any) -> bool:
        """Whether a function from `modules`, of any target, is for this one's arrays."""
        return is_in(function, [module for module, _ in self.modules()])

    def adjusted(self, function: Callable[..., Any], args: Any, options: Any, example: Any) -> Any:
        """NumPy's result for a call on small NumPy arrays, in the dtype that the library gives.

        It raises if the library would refuse the call.
        """
        return example

    @abstractmethod
    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        """How the library computes a function of the standard; None if no kernel does the same.

        `kinds` has each array's dtype and each scalar's class.
        """

    def takes_root(self, function: Any, dtype: DType) -> Callable[[Any], bool] | None:
        """A test of a scalar exponent, if the library has shortcuts for powers of floats."""
        return None

    def rounds_ramps_twice(self, dtype: DType) -> bool:
        """Whether its `arange` rounds the product of the step and the index, as kernels do."""
        return True

    def count(self, kernels: list[Kernel]) -> int:
        """How many launches these are."""
        return len(kernels)

    @abstractmethod
    def compiled(self, kernels: list[Kernel]) -> Launch: ...

    def begun(self, kernels: list[Kernel]) -> Launch:
        """The same without waiting for the compiler, if there is a way that has the same bits."""
        return self.compiled(kernels)

    @abstractmethod
    def interpreted(self, kernels: list[Kernel]) -> Launch:
        """The same with no compiler to wait for."""

    def reached(self, access: Access, arrays: list[Any]) -> Any:
        """An access as one of the library's arrays."""
        return followed(arrays[access.slot], access.path, self.broadcast_to)


def is_in(function: Any, modules: Iterable[ModuleType]) -> bool:
    """Whether one of these modules has a function, or its `linalg` does."""
    scopes = [vars(each) for module in modules for each in (module, module.linalg)]
    return any(id(function) in map(id, list(scope.values())) for scope in scopes)
