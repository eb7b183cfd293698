"""From branches and loops to C. A loop has a careful way through its turns, and may have strips."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import costs
from . import calls, independence, numbers, sequences
from .code import Code, Position
from .expressions import Expressions, Scope
from .inputs import Variable
from .kinds import Fixed, Thing, UnfitError, is_number
from .lines import Lines
from .outline import Block, Loop
from .strips import Batch, Facts, Frame, Strip
from .values import Parts, Value, constant, whole
from .variables import Kinds, SplitError, Variables, Written, joined

DISTURBED = "a signal has come, or another thread may need its values"
_SHORT, _SHORT_NEST = 16, 128  # turns of a loop that is part of another's strip; with its own inner
_USUAL = 8  # turns of a loop for which there is no guess
_LONGEST_HURRIED, _LONGEST_UNROLLED = 1200, 1000  # lines of C


@dataclass
class Jump:
    """A label, and the kinds with which it is reached."""

    label: str
    states: list[Kinds | None] = field(default_factory=list)
    result: Variable | None = None
    facts: list[Facts] = field(default_factory=list)
    strip: Strip | None = None
    """The one that has those facts."""


class _Turns(NamedTuple):
    """A loop, and the C for its counter and its count. That of a `while` is empty."""

    node: Loop
    source: Value | None
    turn: str
    length: str


class Effort(NamedTuple):
    """That of some loops, in lines of C, by guess."""

    written: int = 0
    run: float = 0
    shared: float = 0
    """Of those that are run, in loops that could have all cores."""


class Control(Expressions):
    def __init__(self, code: Code, variables: Variables, scope: Scope, heads: dict[Any, Kinds]):
        super().__init__(code, variables, scope)
        self._heads = heads
        self.has_settled = True
        """Whether every loop's head had all the kinds that its turns leave."""
        self.obstacles: list[tuple[Position, str]] = []
        """The statements that are left to Python at every turn of their loop."""
        self._unfit: tuple[Position, str] | None = None
        self._jumps: dict[type, Jump] = {}
        self._callers: tuple[Position, ...] = ()
        self._conditions = self._left = 0
        self._inner = 0.0
        """How many turns the loops have that have been written in the present turn, by guess."""
        self._assigned: dict[Any, set[str]] = {}
        """The C variables of each loop."""
        self._unrolled = 0
        """How many lines the compiler has been told to add."""
        self.effort = Effort()
        """Of the loops that have been written in the present turn."""
        self._own: Loop | None = None

    def block(self, statements: Block) -> None:
        raise NotImplementedError

    def _bindings(self, target: ast.expr, value: Value) -> Iterator[tuple[Variable, Value]]:
        raise NotImplementedError

    def _place(self, node: ast.stmt, is_head: bool = False) -> None:
        if self.scope.is_resumable:
            self.code.positions = (*self._callers, Position(self.scope, node, is_head))

    def _If(self, node: ast.If) -> None:
        if (test := self.test(node.test)) in ("0", "1"):
            self.block(node.body if test == "1" else node.orelse)
            return
        before, end = self.variables.now(), Jump("")
        self._conditions += 1
        for head, block in ((f"if ({test})", node.body), ("else", node.orelse)):
            self.variables.kinds = dict(before)
            if block:
                with self.code.block(head):
                    self.block(block)
                    self._reach(end)
            else:
                self._reach(end)
        self._conditions -= 1
        self._join(end)

    def _reach(self, jump: Jump) -> None:
        if self.variables.kinds is not None:
            jump.states.append(self.variables.kinds)
            if strip := self.code.strip:
                jump.facts, jump.strip = [*jump.facts * (jump.strip is strip), strip.facts], strip
        self.variables.kinds = None

    def _join(self, jump: Jump) -> None:
        self._reach(jump)
        self.variables.kinds = joined(jump.states)
        if strip := self.code.strip:
            strip.join(jump.facts)

    def _jump(self, jump: Jump) -> None:
        batch = self.code.batch
        self.code.add(f"{batch.jumping() if batch else ''}goto {jump.label};")
        self._reach(jump)

    def _land(self, jump: Jump) -> None:
        if jump.states:
            self.code.add(f"{jump.label}:;")
        self._join(jump)

    def _Break(self, node: ast.Break | ast.Continue) -> None:
        self._jump(self._jumps[type(node)])

    _Continue = _Break

    def _For(self, node: Loop) -> None:
        items, turns = map(self.variable, self.scope.outline.cursor(node))
        source: Value | None = None
        lists, left = list[Thing](), self._left
        if isinstance(node, ast.For):
            source = calls.iterated(self.code, self._through(node.iter, lists))
            source = self.variables.prepared(source)
            self.variables.write(items, source)
        self.variables.write(turns, whole(0))
        broken = self._loop(node, source, "0")
        if self._left > left and any(x.cls is list for x in lists):
            raise UnfitError("it loops over a list, which Python may change meanwhile")
        self.block(node.orelse)
        self._land(broken)
        if self.variables.kinds is not None:
            self.variables.drop(items)
            self.variables.drop(turns)

    _While = _For

    def _through(self, node: ast.expr, lists: list[Thing]) -> Value:
        """What a `for` goes through, with tuples in the place of these `lists`."""
        match node:
            case ast.Call(func=ast.Name(id="zip" | "enumerate" | "reversed"), keywords=[]):
                if isinstance(f := self.value(node.func), Fixed):
                    return self.call(f, [self._through(x, lists) for x in node.args], {}, node)
        if isinstance(x := self.value(node), Thing):
            lists.append(x)
        return self.listed(x)

    def unit(self, node: Loop) -> None:
        """The rest of a loop that has begun."""
        self._place(node, is_head=True)
        items, turns = map(self.variable, self.scope.outline.cursor(node))
        first, source = self.variables.prepared(self.variables.read(turns)), None
        self.variables.write(turns, first)
        if isinstance(node, ast.For):
            source = self.variables.read(items)
            if isinstance(source, Parts) and source.cls is range and (step := _step(node.iter)):
                given = numbers.index(self.code, source.items[2])
                self.code.leave_if(f"{given} != {step}", "a step")
                source = Parts(range, (*source.items[:2], whole(step)))
        self._own = node
        broken = self._loop(node, source, numbers.index(self.code, first))
        self.code.add("LEAVE(ENDED)")
        self._land(broken)
        self.code.add("LEAVE(BROKEN)")

    def _loop(self, node: Loop, source: Value | None, first: str) -> Jump:
        """It ends where the loop's `else` begins. The result is where `break` goes."""
        code, variables, key = self.code, self.variables, (self.scope, node)
        count = "" if source is None else sequences.count(code, source)
        loop, outer = _Turns(node, source, code.name("k"), count), self._jumps
        ended, broken = Jump(code.name("label")), Jump(code.name("label"))
        head = self._heads[key] = joined([self._heads.get(key), variables.kinds]) or {}
        variables.kinds, variables.assumed, self._unfit = dict(head), {}, None
        self._place(node, is_head=True)
        if code.strip:
            self._within_strip(loop, code.strip, broken)
        else:
            self._whole(loop, first, head, ended, broken)
        self._jumps = outer
        if variables.kinds is None and self._unfit and not self._conditions and not code.strip:
            self.obstacles.append(self._unfit)
        if (after := joined([head, variables.kinds]) or {}) != head:
            self._heads[key], self.has_settled = after, False
        variables.kinds = dict(after) if count else None
        self._land(ended)
        return broken

    def _within_strip(self, loop: _Turns, strip: Strip, broken: Jump) -> None:
        code, (node, _, turn, count) = self.code, loop
        code.add(code.batch.owed() if code.batch else "")
        with strip.inner(turn, count, self._assigned.get((self.scope, node), ())):
            start, unrolled = len(code.lines), self._unrolled
            with code.block(f"for (i64 {turn} = 0; {turn} < {count}; {turn}++)"):
                once = self._turn(loop, broken, broken)
            self._unroll(count, start, unrolled)
            code.add(once)

    def _unroll(self, count: str, start: int, before: int) -> None:
        size = len(self.code.lines) - start + self._unrolled - before
        if (n := constant(count) or 0) > 1 and n * size <= _LONGEST_UNROLLED:
            self.code.lines.insert(start, f"#pragma GCC unroll {n}")
            self._unrolled += (n - 1) * size

    def _whole(self, loop: _Turns, first: str, head: Kinds, ended: Jump, broken: Jump) -> None:
        code, variables, (node, _, turn, count) = self.code, self.variables, loop
        written, mixed, inner, work = variables.written, variables.mixed, self._inner, code.work
        variables.written, variables.mixed, self._inner = {}, {}, 0
        guess = code.guess(count) if count and node is not self._own else None
        opening, left, unrolled = len(code.lines), self._left, self._unrolled
        test, effort, self.effort = f"{turn} < {count}" if count else "", self.effort, Effort()
        with code.block(f"for (i64 {turn} = {first}; {test}; {turn}++)"):
            start = len(code.lines)
            code.leave_if("RARELY(--fuel < 0) && (fuel = FUEL, poll(head))", DISTURBED)
            with code.block():
                self._turn(loop, ended, broken)
            run, shared = self._effort(node, guess, code.lines[start:])
            turns = float("inf") if guess is None else max(guess, 1) * max(self._inner, 1)
            is_short = guess is not None and guess <= _SHORT and turns <= _SHORT_NEST
            is_plain = code.work == work and self._inner < float("inf")
            if is_short and is_plain and constant(count) is not None:
                code.lines[start] = f"{code.lines[start].partition('if')[0]}fuel--;"
                if getattr(loop.source, "cls", None) is tuple:  # Its items become constants.
                    self._unroll(count, opening, unrolled)
            elif count and is_plain and not is_short and self._may_hurry(head, start):
                careful = code.lines[start:]
                del code.lines[start:]
                if self._left > left:  # With fewer kinds, a strip might get further.
                    variables.mixed.clear()
                before = self._hurried(loop, head, broken)
                code.lines += careful
                margin = code.lines[opening].partition("for")[0]
                code.lines[opening:opening] = [margin + line for line in before]
        self._assigned[self.scope, node] = set(variables.written)
        lines = len(code.lines) - opening
        self.effort = Effort(effort.written + lines, effort.run + run, effort.shared + shared)
        variables.written, variables.mixed = written | variables.written, mixed | variables.mixed
        self._inner = inner + (turns if is_short else float("inf"))

    def _effort(self, node: Loop, turns: int | None, lines: list[str]) -> tuple[float, float]:
        inner, text = self.effort, "".join(lines)
        run = (turns or _USUAL) * (len(lines) - inner.written + inner.run)
        if turns and run >= costs.SHARED_INNER and (arrays := independence.likely_written(node)):
            values = (name for name in self.variables.written if not name.endswith("tag"))
            is_carried = any(text.find(name) != text.find(f"{name} = ") for name in values)
            if not is_carried and arrays <= self.scope.outline.private.keys():
                size = sum(self.variables.likely_size(self.variable(name)) for name in arrays)
                if run >= size * costs.SHARED_ELEMENT:
                    return run, run
        return run, (turns or _USUAL) * inner.shared

    def _turn(self, loop: _Turns, ended: Jump, broken: Jump) -> str:
        """The result is what a batch has to end with."""
        code, variables, start = self.code, self.variables, len(self.code.lines)
        (node, source, turn, _), continued = loop, Jump(code.name("label"))
        self._jumps = self._jumps | {ast.Break: broken, ast.Continue: continued}
        self._place(node, is_head=True)
        pairs: list[tuple[Variable, Value]] = []
        try:
            if isinstance(node, ast.For) and source is not None:
                pairs += self._bindings(node.target, sequences.item(code, source, turn))
            elif isinstance(node, ast.While) and (test := self.test(node.test)) != "1":
                code.add(f"if (!({test})) goto {ended.label};")
                ended.states.append(variables.now())
        except (UnfitError, SplitError) as error:
            del code.lines[start:]
            reason = str(error) if type(error) is UnfitError else "a variable changes its kind"
            code.add(code.leaving(reason))
            self._left += 1
            variables.kinds, self._unfit = None, (Position(self.scope, node), reason)
            return ""
        if source is not None or node is self._own:
            pairs.append((self.variable(self.scope.outline.cursor(node)[1]), whole(f"{turn} + 1")))
        for variable, value in pairs:
            variables.write(variable, value)
        self.block(node.body)
        self._land(continued)
        each_turn, once = code.batch.closing() if code.batch else ("", "")
        code.add(each_turn)
        return once

    # Strips

    def _may_hurry(self, head: Kinds, start: int) -> bool:
        """A pass that is not the last needs no strips."""
        end, length = self.variables.kinds, len(self.code.lines) - start
        is_last = self.has_settled and joined([head, end]) == head
        return is_last and end is not None and length <= _LONGEST_HURRIED

    def _hurried(self, loop: _Turns, head: Kinds, broken: Jump) -> list[str]:
        """Write the quick way, which falls through to the careful one. The result precedes both."""
        code, variables, end = self.code, self.variables, self.variables.now()
        written, start = dict(variables.written), len(code.lines)
        # A sum that begins as an `int` has its last class from the second turn on.
        steady = {
            variable: end[variable]
            for variable in variables.mixed
            if len(kinds := end.get(variable, ())) == 1 and all(map(is_number, kinds))
            if variable in head and variables.field(variable, "tag") in written
            if not variables.was_a_group(variable)
        }
        gate = "".join(f" && {variables.field(x, 'tag')} == {code.tag(*steady[x])}" for x in steady)
        may_undo = not (
            any(variables.was_a_group(x.variable) for x in written.values())
            or any(isinstance(x, ast.Return) for x in ast.walk(loop.node))
        )
        found: list[str] = []
        for cls in [Batch] * may_undo + [Strip]:
            strip = cls(code.name("strip"), Lines(code.name, loop.turn, loop.length, written))
            variables.kinds = head | steady
            self._strip(loop, strip, gate, written, broken)
            if strip.is_sound and variables.written.keys() == written.keys():
                found = strip.lines.opening(f"{strip.name}_start", f"{strip.name}_stop")
                break
            del code.lines[start:]
        variables.kinds = end
        return found

    def _strip(
        self, loop: _Turns, strip: Strip, gate: str, written: dict[str, Written], end: Jump
    ) -> None:
        code, turn, name = self.code, loop.turn, strip.name
        broken, start = Jump(code.name("label")), len(code.lines)
        frame, most, ending = Frame(*[""] * 5), "MOST_TURNS", ""
        with code.block():
            opening, code.strip = len(code.lines), strip
            try:
                with code.block(f"for (; {turn} < stop; {turn}++)"):
                    once = self._turn(loop, broken, broken)
                    if isinstance(strip, Batch):
                        frame = strip.frame(
                            turn, bool(broken.states), "".join(code.lines[opening:])
                        )
                        code.add(frame.turn_end)
            finally:
                code.strip = None
            if isinstance(strip, Batch):
                gate, most = gate + strip.gate(), "STRIP" if strip.writes else most
                kept = "".join(f" {x.assignment}{v};" for v, x in written.items() if x.assignment)
                ending = f"{once}{frame.after}if (RARELY(IS_AMISS)) {strip.giving_up()}{kept} "
            else:
                strip.is_sound &= bool(strip.lines.indices or gate)
            code.add(f"{ending}if (USUALLY({turn} == {loop.length})) break;")
            code.add(f"{turn}--; continue;")
            if broken.states:
                code.add(f"{broken.label}: {ending}goto {end.label};")
            if ending:
                # The careful way gets ever more turns, so that few batches are in vain.
                code.add(f"{name}_undo: {turn} -= {turn} == stop; {name}_start = 2 * {turn} + 2;")
                code.add(f"{frame.undoing}{turn} = first;")
                code.add(" ".join(f"{key} = old_{key};" for key in written))
        strip.lines.refuse(f"{strip.inner_turns} > {most}")
        margin, size = code.lines[start][:-1], strip.inner_turns
        test = f"{turn} >= {name}_start && {turn} < {name}_stop && fuel > 0{gate}"
        old = " ".join(f"{x.cls} const old_{key} = {key};" for key, x in written.items())
        declared = [
            f"const i64 first = {turn}, stop = strip_end(first, {name}_stop, {most}, {size});",
            f"fuel -= (stop - first) * {size};",
            *(frame.before, old) * bool(ending),
        ]
        code.lines[start : opening + 1] = [
            f"{margin}if (USUALLY({test})) {{",
            *(f"{margin}    {line}" for line in declared),
            code.lines[opening] + frame.turn_start,
        ]


def _step(node: ast.expr) -> int | None:
    """That of a range, if it is spelled out."""
    match node:
        case ast.Call(func=ast.Name(id="range"), args=[_] | [_, _]):
            return 1
        case ast.Call(
            func=ast.Name(id="range"), args=[_, _, ast.UnaryOp(ast.USub(), ast.Constant(1))]
        ):
            return -1
    return None
