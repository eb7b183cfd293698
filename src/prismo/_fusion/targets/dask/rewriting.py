"""The graph that a call has built, with each group of layers as one."""

import math
from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

from dask.base import tokenize
from dask.blockwise import blockwise
from dask.highlevelgraph import HighLevelGraph
from dask.utils import key_split, typename

from ...lazy import Given
from ...report import FusedLayer, Report
from .assigning import become
from .grouping import Group, grouped
from .programs import Chunks, Program
from .reading import Meaning, Reader, Reducing, UnreadError, outline_of
from .renaming import key_names, renamed
from .tiling import Source, Tiles

_HIDDEN = "its keys cannot be changed, so what it reads stays unfused too"


def rewrite(
    arrays: Sequence[Any],
    given: Sequence[Given],
    work: Callable[[Program], Callable[..., Any]],
    report: Report | None,
) -> None:
    """Give arrays graphs that have the same values. What the `given` ones need is left as it is."""
    rewriter = _Rewriter(arrays, given, work, report)
    for x in arrays:
        if (name := rewriter.names.get(x.name)) is not None:
            # One name may be a recipe in one array's graph, and persisted in another's.
            layers = ChainMap(x.dask.layers, rewriter.layers)
            every = ChainMap(x.dask.dependencies, rewriter.needs)
            needs = {y: every[y] for y in _reached(every, [name])}
            become(x, HighLevelGraph({y: layers[y] for y in needs}, needs), name)


class _Rewriter:
    def __init__(
        self,
        arrays: Sequence[Any],
        given: Sequence[Given],
        work: Callable[[Program], Callable[..., Any]],
        report: Report | None,
    ) -> None:
        self._work, self._report = work, report
        self.layers: dict[str, Any] = {}
        self.needs: dict[str, set[str]] = {}
        for x in arrays:
            self.layers.update(x.dask.layers)
            self.needs.update(x.dask.dependencies)
        self.names: dict[str, str] = {}
        """The new name of each layer that has one."""
        self._keys: dict[str, dict[str, str]] = {}
        """By their old names, the new names of those layers' keys, which need not be their own."""
        self._chunks: dict[str, Chunks] = {}
        """By their old names, those of the layers that no longer have Dask's."""
        self._grains: dict[str, Sequence[int]] = {}
        """By their old names, the longest block along each axis that a group's sources have."""
        outlines = {
            x.name: outline_of(x.meta.dtype, x.chunks, typename(type(x.meta))) for x in given
        }
        self._reader = Reader(self.layers, outlines)
        wanted = {x.name for x in arrays} & self.layers.keys()
        old = {name for x in given for name in x.graph.layers}
        order = self._in_order(_reached(self.needs, sorted(wanted), old))
        meanings = self._meanings(order)
        self._key_names = self._changeable(order)
        old = set(_reached(self.needs, [x for x in order if x not in self._key_names], old))
        order = [name for name in order if name not in old]
        stored = grouped(order, self.needs, meanings, wanted, self._reader, self.layers)
        self._means = _means(stored, self.layers)
        # A variance waits for the mean whose sums it takes. Both read the same layer.
        for name in dict.fromkeys(y for x in reversed(stored) for y in (self._means.get(x, x), x)):
            if (group := stored[name]) is not None and self._gains(group):
                self._fuse(group)
            else:
                self._follow(name)

    def _in_order(self, names: list[str]) -> list[str]:
        """Each after what it needs. Keys depend on the order, so any process has the same."""
        known = set(names)
        edges = {name: sorted(self.needs[name] & known, key=str) for name in names}
        return list(TopologicalSorter(edges).static_order())

    def _meanings(self, order: list[str]) -> dict[str, Meaning]:
        meanings = {}
        for name in order:
            try:
                meanings[name] = self._reader.meaning(name, self.needs[name])
            except UnreadError as reason:
                # The tree of a reduction is always Dask's, as is making an array.
                is_tree = key_split(name).endswith(("-partial", "-aggregate"))
                if self.needs[name] and not is_tree:
                    self._note(name, str(reason))
        return meanings

    def _changeable(self, order: list[str]) -> dict[str, set[str]]:
        """The layers that can have new keys, with the names of those. No other layer has one."""
        names = {x: key_names(x, self.needs[x], self.layers[x]) or set() for x in order}
        claims = Counter(y for x, own in names.items() for y in own - {x})
        found = {}
        for name, own in names.items():
            if own and all(claims[x] + (x in self.layers) == 1 for x in own):
                found[name] = own
            elif self.needs[name]:
                self._note(name, _HIDDEN)
        return found

    def _note(self, name: str, reason: str) -> None:
        if self._report is not None:
            self._report.unfused[key_split(name), reason] += 1

    def _is_tiled(self, group: Group) -> bool:
        return group.moves or any(name in self._chunks for name in group.sources)

    def _gains(self, group: Group) -> bool:
        meaning = group.members[0].meaning
        is_long = type(meaning) is Reducing and (
            meaning.ending.name == "var" or meaning.ending.skips_nan
        )
        if is_long or len(group.members) > 1 or self._is_tiled(group):
            return True
        self._note(group.name, "it is one pass over each chunk already")
        return False

    def _follow(self, name: str) -> None:
        if names := {a: b for x in self.needs[name] for a, b in self._keys.get(x, {}).items()}:
            new = renamed(name, self.layers[name], self._key_names[name], names)
            self._add(name, *new, self.needs[name])

    def _fuse(self, group: Group) -> None:
        program, outline = group.program(self._reader), self._reader.outline
        mean = [] if self._is_tiled(group) else [self._means.get(group.name)]
        needs = [*group.sources, *filter(None, mean)]
        sources = [
            Source(self.names.get(x, x), self._chunks.get(x) or outline(x).chunks) for x in needs
        ]
        chunks, work = outline(group.name).chunks, self._work(program)
        if is_tiled := self._is_tiled(group):
            self._grains[group.name] = grain = self._grain(group)
            if not group.is_exposed and (joined := tuple(map(_joined, chunks, grain))) != chunks:
                self._chunks[group.name] = chunks = joined
        members = [member.use for member in group.members]
        name = f"fused-{key_split(group.name)}-{tokenize(members, sources, chunks, repr(work))}"
        if is_tiled:
            layer = Tiles(name, chunks, work, program, sources)
        else:
            axes = tuple(range(len(chunks)))
            pairs = [y for x in sources for y in (x.name, axes[len(axes) - len(x.chunks) :])]
            counts = {x.name: tuple(map(len, x.chunks)) for x in sources}
            layer = blockwise(work, name, axes, None, None, *pairs, numblocks=counts)
        self._add(group.name, {group.name: name}, layer, needs)
        if self._report is not None:
            done = map(key_split, dict.fromkeys(x for x, _ in reversed(members)))
            operations = tuple(x for x in done if not x.startswith("rechunk")) or ("rechunk",)
            tasks = math.prod(map(len, chunks))
            self._report.layers.append(FusedLayer(operations, tasks, is_tiled))

    def _grain(self, group: Group) -> list[int]:
        """Along each axis, the longest block of the finest source that it mostly reads."""
        whole = self._reader.outline(group.name).box
        reads: list[list[tuple[int, int]]] = [[] for _ in whole]
        for (name, placing), box in group.loads.items():
            grain = self._grains.get(name) or map(max, self._reader.outline(name).chunks)
            for (axis, _), longest in zip(placing, grain, strict=True):
                if axis is not None:
                    reads[axis].append((box[axis][1] - box[axis][0], longest))
        return [
            min((longest for span, longest in own if 2 * span > max(own)[0]), default=1)
            for own in reads
        ]

    def _add(self, old: str, keys: dict[str, str], layer: Any, needs: Iterable[str]) -> None:
        self._keys[old], name = keys, keys[old]
        layer.annotations = self.layers[old].annotations
        if old not in self._chunks and (noted := self.layers[old].collection_annotations):
            layer.collection_annotations = dict(noted)
        self.names[old], self.layers[name] = name, layer
        self.needs[name] = {self.names.get(x, x) for x in needs}


def _reached(
    needs: Mapping[str, set[str]], names: Iterable[str], ends: Iterable[str] = ()
) -> list[str]:
    """These layers and all that they need, short of some others."""
    seen = set(ends)
    found = [name for name in names if name not in seen]
    seen.update(found)
    for name in found:
        new = sorted(needs[name] - seen, key=str)
        seen.update(new)
        found += new
    return found


def _joined(sizes: tuple[int, ...], longest: int) -> tuple[int, ...]:
    """Shifted slices leave slivers between Dask's blocks. These join their neighbours."""
    joined = [sizes[0]]
    for size in sizes[1:]:
        if joined[-1] + size <= longest:
            joined[-1] += size
        else:
            joined.append(size)
    return tuple(joined)


def _means(stored: dict[str, Group | None], layers: dict[str, Any]) -> dict[str, str]:
    """For each chunk's part of a variance, the layer that has its sum already, for a mean."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, group in stored.items():
        if group is not None and len(group.members) == 1:
            meaning = group.members[0].meaning
            if type(meaning) is Reducing:
                kind, skips_nan, options, _ = meaning.ending
                added = meaning.args, skips_nan, sorted(options.items()), layers[name].annotations
                found[repr(added)][kind] = name
    return {x["var"]: x["mean"] for x in found.values() if "var" in x and "mean" in x}
