"""Rewriting blocks of statements: their runs, their loops and their other control flow."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection
from itertools import accumulate, groupby
from typing import Any

from ..ir.graph import Place
from . import liveness, syntax
from .heat import ENDED, RETURNED, HotLoop, makes_iterator
from .liveness import Liveness, bindings
from .rewrite_assignments import Assignments, Block, if_bound
from .rewrite_expressions import (
    at,
    changed,
    is_fixed_view,
    own,
    variables,
)
from .syntax import Site
from .walking import classes, walk

# None of these catches a `MemoryError`, a `RuntimeWarning`, Ctrl-C or a `TimeoutError`.
_NARROW = frozenset(
    """ArithmeticError AttributeError ImportError IndexError KeyError LookupError OverflowError
    StopIteration TypeError ValueError ZeroDivisionError""".split()
)
_NO_ARGUMENTS = ast.arguments([], [], None, [], [], None, [])
_DECLARATIONS = ast.Global, ast.Nonlocal
_WORK = *syntax.OPERATIONS, ast.Subscript, ast.AugAssign
_FEW_HOOKS = 4
_MAX_RUN, _ENTRIES = 32, 8  # statements


class Statements(Assignments):
    _turn_body: Block | None = None

    def __init__(
        self, private: Collection[str], owner: str | None, live: Liveness, file: Place
    ) -> None:
        super().__init__(private, owner, file)
        self._live = live
        self._sites: dict[ast.stmt, str] = {}
        """For each loop, the constant that is its `HotLoop`."""
        self._counting_loops: dict[ast.stmt, tuple[str, ast.Name]] = {}
        """By the first statement of each, its counter and the variable with its iterator."""

    def function(self, parameters: list[str], body: Block, is_peeking: bool) -> Block:
        """It ends by letting go of its variables, and by going back to its caller's line."""
        stored, first = Counter(name for node in body for name in bindings(node)), body[0]
        loops = (x for node in body for x in walk(node) if _is_counting(x))
        counted = Counter(name for x in loops for name in bindings(x.target))  # type: ignore[attr-defined]
        self._counters = {n for n in counted if counted[n] == stored[n] and n not in parameters}
        self._bound, self._body = set(parameters), body
        self.may_rest = not is_peeking  # Settling the variables would change what `locals` gave.
        block: Block = []
        caller = self._spare(own(first, "recorder", "place"), block)
        inside = self._counted("enter", body)
        if is_peeking:
            ending = self._do("now", first, None)
        else:  # The arguments of the fused function itself are held until it is finished.
            names = list(map(self.mangled, {**stored, **dict.fromkeys(parameters)}))
            is_helper = at(first, ast.Attribute(caller, "line", ast.Load()))
            values = ast.IfExp(is_helper, variables(first, names), variables(first, stored))
            slowly = self._do("returning", first, self.hook("variables", first), tuple(names))
            call = if_bound(self._do("dropping", first, at(first, values)), slowly)
            is_active = own(first, "recorder", "is_active")
            test = is_active if stored else at(first, ast.BoolOp(ast.And(), [is_helper, is_active]))
            ending = at(first, ast.If(test, [call], []))
        return [*block, _finally(inside, [self._going_to(first, caller), ending])]

    def block(self, statements: Block) -> Block:
        block: Block = []
        for may_run, group in groupby(statements, self._may_run):
            nodes = list(group)
            for start in range(0, len(nodes), _MAX_RUN):
                some = nodes[start : start + _MAX_RUN]
                block += self._run(some) if may_run else (y for x in some for y in self._placed(x))
        return block

    def _placed(self, node: ast.stmt, site: Site | None = None) -> Block:
        before, self._on_error = self.count, self._live.on_error.get(node, self._private)
        parts = (x for x in walk(node) if isinstance(x, ast.NamedExpr))
        walruses = [x.target.id for x in parts] if node in self._live.last_reads else []
        block = [*self._dropping(node, walruses), *self._statement(node, site)]
        self._bound.update(bindings(node))
        place = self.place(node)
        return [self._going_to(node, at(node, ast.Constant(place)))] * (
            self.count != before
        ) + block

    def _going_to(self, node: ast.AST, place: ast.expr) -> ast.stmt:
        return at(node, ast.Assign([own(node, "recorder", "place", ctx=ast.Store)], place))

    def _statement(self, node: ast.stmt, site: Site | None) -> Block:
        rewrite: Callable[[Any], Block] = getattr(self, f"_{type(node).__name__}")
        if (last := self._live.last_reads.get(node)) is None:
            return rewrite(node) if site is None else self._short_loop(site)
        reads = liveness.reads(node)
        self._dying = Counter({n: reads[n] for n in last if self.mangled(n) in self._private})
        before = self.count
        if (names := syntax.names_in(node)) is None:
            block = rewrite(node)
        else:
            replay, ordinary = self.formula(node, names, lambda: rewrite(node))
            block = [at(node, ast.If(at(node, ast.UnaryOp(ast.Not(), replay)), ordinary, []))]
        if site is not None:
            block = self._unless_recorded(site, block)
            site.hooks = self.count - before
        spent = set() if isinstance(node, ast.Return) else self._dying.keys() - bindings(node)
        self._dying = Counter()
        for name in dict.fromkeys(liveness.surely_read(node)):
            if name in spent:
                target, value = self.spending(node, name)
                block.append(at(node, ast.Assign([target], value)))
        return block

    def _counted(self, hook: str, statements: Block) -> Block:
        """A block that begins by saying how many hooks it has, outside its own loops."""
        before, self._turn_body = self.count, statements if hook == "lap" else None
        block = self.block(statements)
        count, self.count = self.count - before, before
        return [self._do(hook, statements[0], count + 1), *block]

    def _as_it_is(self, node: ast.stmt) -> Block:
        return [node]

    _Pass = _Break = _Continue = _Global = _Nonlocal = _TypeAlias = _as_it_is

    def _Import(self, node: ast.Import) -> Block:
        hooks = [self._do("importing", node, alias.name, ()) for alias in node.names]
        return [*hooks, *self._dropping(node, bindings(node)), node]

    def _ImportFrom(self, node: ast.ImportFrom) -> Block:
        module, names = "." * node.level + (node.module or ""), tuple(x.name for x in node.names)
        hook = self._do("importing", node, module, names)
        return [hook, *self._dropping(node, bindings(node)), node]

    def _Expr(self, node: ast.Expr) -> Block:
        if isinstance(node.value, ast.Constant):
            return [node]
        # NumPy counts the references to the array, so no hook may have one.
        if self.may_rest and getattr(getattr(node.value, "func", None), "attr", "") == "resize":
            return [self._do("settling", node), node]
        return [
            self._do("dropping", node, at(node, ast.Tuple([self.lazy(node.value)], ast.Load())), 1)
        ]

    def _Return(self, node: ast.Return) -> Block:
        return [changed(node, value=node.value and self.lazy(node.value))]

    # Runs

    def _may_run(self, node: ast.stmt) -> bool:
        """Nothing may see its variables while they lag behind the work that is recorded."""
        if not (self.may_rest and node in self._live.on_error and syntax.may_run(node)):
            return False
        names, on_error = bindings(node), self._live.on_error[node]
        return all(self.mangled(name) in self._private and name not in on_error for name in names)

    def _run(self, nodes: Block) -> Block:
        if nodes and not any(isinstance(x, _WORK) for x in walk(nodes[-1])):
            *nodes, last = nodes
            return [*self._run(nodes), *self._placed(last)]
        sites = [
            Site(
                x,
                [*dict.fromkeys(bindings(x))],
                Place(self._file.filename, x.lineno, self._file.module),
                self.mangled,
            )
            for x in nodes
        ]
        is_turn = nodes == self._turn_body
        reads: dict[str, None] = {}
        bound: dict[str, None] = {}
        for number, site in reversed([*enumerate(sites)]):
            later = (name for name in reads if name not in site.bound)
            reads = dict.fromkeys([*_first_reads(site.node), *later])
            bound |= dict.fromkeys(site.bound)
            site.following, site.length, site.reads = (
                sites[number:],
                len(sites) - number,
                len(reads),
            )
            site.names = [*(reads | bound)]
        block: Block = []
        for number, site in enumerate(sites):
            # Each way in lengthens the twin, so there is one only where a run is likely to begin.
            if number % _ENTRIES and not _may_break(nodes[number - 1]):
                site.names = []
            site.is_first, site.is_turn = site is sites[0], site is sites[0] and is_turn
            site.names[site.reads :] = filter(self._bound.__contains__, site.names[site.reads :])
            block += self._placed(site.node, site)  # type: ignore[arg-type]
        for site in sites:
            site.saved = [*accumulate((x.hooks for x in site.following), initial=0)]
        return block

    def _short_loop(self, site: Site) -> Block:
        """Its runs use the same variable as the one that it is part of, and leave that empty."""
        node: Any = site.node
        last: Any = self._live.last_reads
        site.dying = {x: last[x].difference(bindings(x)) for x in walk(node) if x in last}  # type: ignore[misc]
        before, block = self.count, self._unless_recorded(site, self._For(node))
        site.hooks = self.count - before
        return block

    def _iterator(self, site: Site) -> list[ast.Name]:
        """That of a loop over a range, if this is the run of its whole turn."""
        if not site.is_turn or (loop := self._counting_loops.get(site.node)) is None:  # type: ignore[call-overload]
            return []
        if any(loop[0] in x.bound or type(x.node) is ast.Return for x in site.following):
            return []
        site.counter = loop[0]
        return [loop[1]]

    def _unless_recorded(self, site: Site, ordinary: Block) -> Block:
        """A list has what each statement binds that has been recorded with an earlier one."""
        node = site.node
        left, store = (at(node, ast.Name(".sleft", ctx)) for ctx in (ast.Load(), ast.Store()))

        def assign(value: ast.expr, target: ast.expr = store) -> ast.stmt:
            return at(node, ast.Assign([target], value))

        entry: Block = []
        if site.names or site.is_first:
            key = self.constant(site)
            slowly = assign(self.hook("found", node, key))
            entry += (
                if_bound(assign(variables(node, site.names)), slowly),
                assign(self.hook("run", node, key, left, *self._iterator(site))),
            )
        if entry and not site.is_first:
            entry = [at(node, ast.If(left, [at(node, ast.Pass())], entry))]
        value = at(node, ast.Call(at(node, ast.Attribute(left, "pop", ast.Load())), [], []))
        names: list[ast.expr] = [at(node, ast.Name(name, ast.Store())) for name in site.bound]
        if isinstance(node, ast.Return):
            taking: ast.stmt = changed(node, value=value)
        elif names:
            target = at(node, ast.Tuple(names, ast.Store())) if names[1:] else names[0]
            taking = assign(value, target)
        else:
            taking = at(node, ast.Expr(value))
        return [*entry, at(node, ast.If(left, [taking], ordinary))]

    # Control flow

    def _If(self, node: ast.If) -> Block:
        self._bound.update(bindings(node.test))
        test, before = self.test(node.test), set(self._bound)
        body, self._bound = self._branch(node.body), before
        return [changed(node, test=test, body=body, orelse=self._branch(node.orelse))]

    def _branch(self, statements: Block) -> Block:
        """Many hooks count only if they run."""
        before, block = self.count, self.block(statements)
        if (count := self.count - before) <= _FEW_HOOKS:
            return block
        first, self.count = statements[0], before
        steps: Any = own(first, "steps", ctx=ast.Store)
        return [at(first, ast.AugAssign(steps, ast.Add(), at(first, ast.Constant(count)))), *block]

    def _While(self, node: ast.While) -> Block:
        self._bound.update(bindings(node))
        back = self.hook("at", node, self.place(node))
        test: ast.expr = at(node.test, ast.BoolOp(ast.And(), [back, self.test(node.test)]))
        body, block = self._counted("lap", node.body), Block()
        orelse, after = self.block(node.orelse), Block()
        if turn := self._turn(node, block):
            is_taken, outcome = self._taking(node, None, block, orelse, after)
            is_kept = at(node.test, ast.UnaryOp(ast.Not(), is_taken))
            test = at(node.test, ast.BoolOp(ast.And(), [is_kept, test]))
            orelse = orelse and [at(node, ast.If(outcome, [at(node, ast.Pass())], orelse))]
            is_due, left = self._countdown(turn, block, after)
            test = at(node.test, ast.IfExp(is_due, node.test, test))
            body = [_either(left, left, node.body, body)]
        return [*block, changed(node, test=test, body=body, orelse=orelse), *after]

    def _For(self, node: ast.For) -> Block:
        self._bound.update(bindings(node))
        block: Block = []
        turn = self._turn(node, block)
        if self.is_private(node.target) and getattr(node.target, "id", "") in self._counters:
            return self._counting(node, turn, block)
        item = self._spare(node.target, [])
        items, vectors = self._handing("looping", node.iter)
        body = [
            *self._store(node.target, item),
            self._release(item),
            *self._counted("lap", node.body),
        ]
        # A generator also runs when the loop lets go of it.
        body = [_finally(body, [self._do("stepping", node.target, vectors)])]
        orelse, after = self.block(node.orelse), Block()
        if turn:
            iterator = self._spare(node.iter, [])
            items = self.hook("opened", node, items, vectors, makes_iterator(node))
            items = self.hook("first", node, items, _binding(iterator, self.hook("take", node)))
            is_taken = self._taking(node, iterator, block, orelse, after)[0]
            body.insert(0, at(node, ast.If(is_taken, [at(node, ast.Break())], [])))
            after.insert(0, self._release(iterator))
            plain = [at(item, ast.Assign([node.target], item)), self._release(item), *node.body]
            body = [_either(*self._countdown(turn, block, after), plain, body)]
        target = changed(item, ctx=ast.Store())
        loop = changed(node, target=target, iter=items, body=body, orelse=orelse)
        return [*block, loop, self._release(vectors), *after]

    def _counting(self, node: ast.For, turn: ast.expr | None, block: Block) -> Block:
        """Its rest is an inner loop, which takes its numbers from the same iterator."""
        items, iterator = self._handing("counting", node.iter)
        if node.target.id not in self._live.on_error.get(node, self._private):  # type: ignore[attr-defined]
            self._counting_loops[node.body[0]] = node.target.id, iterator  # type: ignore[attr-defined]
        body = self._counted("lap", node.body)
        orelse, after = self.block(node.orelse), Block()
        if turn:
            is_taken = self._taking(node, iterator, block, orelse, after)[0]
            body.insert(0, at(node, ast.If(is_taken, [at(node, ast.Break())], [])))
            turns = self._spare(turn, [])
            test = at(turn, ast.BoolOp(ast.And(), [iterator, _binding(turns, turn)]))
            numbers = self.hook(
                "stretch", turn, iterator, changed(node.target, ctx=ast.Load()), turns
            )
            inner = changed(node, iter=numbers, orelse=[at(turn, ast.Continue())])
            body = [at(turn, ast.If(test, [inner, at(turn, ast.Break())], body))]
        return [*block, changed(node, iter=items, body=body, orelse=orelse), *after]

    def _taking(
        self, node: Any, iterator: ast.Name | None, before: Block, orelse: Block, after: Block
    ) -> tuple[ast.expr, ast.Name]:
        """The test whether the rest of a loop has been run as C, and the variable that says how."""
        head = getattr(node, "iter", None) or node.test
        site = at(head, ast.Constant(self._sites[node]))
        outcome = self._spare(at(head, ast.Constant(0)), before)
        names = {x.id: None for x in walk(node) if type(x) is ast.Name and not self.is_private(x)}
        like = at(head, ast.Lambda(_NO_ARGUMENTS, variables(head, names)))
        call = self.hook("taken", head, site, like, iterator)
        is_hot = at(head, ast.Attribute(site, "is_hot", ast.Load()))
        returning: Block = [at(head, ast.Return(self.hook("take", head)))]
        for end, block in ((RETURNED, returning * (ast.Return in classes(node))), (ENDED, orelse)):
            is_so = at(head, ast.Compare(outcome, [ast.Eq()], [at(head, ast.Constant(end))]))
            after += [at(head, ast.If(is_so, block, []))] * bool(block)
        return at(head, ast.BoolOp(ast.And(), [is_hot, _binding(outcome, call)])), outcome

    def _handing(self, hook: str, node: ast.expr) -> tuple[ast.expr, ast.Name]:
        """A hook's result, and the variable that gets what it hands over."""
        items, spare = self.hook(hook, node, self.lazy(node)), self._spare(node, [])
        return self.hook("first", node, items, _binding(spare, self.hook("take", node))), spare

    def _turn(self, node: ast.For | ast.While, block: Block) -> ast.expr | None:
        """The call that asks how many turns run without hooks; None if the loop never rests."""
        # A declaration cannot be made twice.
        if not self.may_rest or any(isinstance(x, _DECLARATIONS) for x in walk(node)):
            return None
        site = self._sites[node] = self.constant(HotLoop(node, self._private))
        loop = self._spare(self.hook("loop", node, self.place(node), site), block)
        return self.hook("turn", node, loop)

    def _countdown(self, turn: Any, block: Block, after: Block) -> tuple[ast.expr, ast.Name]:
        """The test whether a turn runs without hooks, and the variable that counts such turns."""
        left = self._spare(at(turn, ast.Constant(0)), block)
        after.insert(0, at(turn, ast.If(left, [self._do("ended", turn, *turn.args, left)], [])))
        return at(turn, ast.BoolOp(ast.Or(), [left, _binding(left, turn)])), left

    def _guarded(self, node: ast.stmt, body: Block, is_with: bool = False) -> Block:
        return [self._do("trying", node), _finally(body, [self._do("tried", node, is_with)])]

    def _With(self, node: ast.With) -> Block:
        self._bound.update(name for item in node.items for name in bindings(item))
        body = self.block(node.body)
        for item in reversed(node.items):
            value, target = (
                item.context_expr,
                item.optional_vars and self.target(item.optional_vars),
            )
            manager = self.hook("entering", value, self.lazy(value), target is not None)
            items = [ast.withitem(manager, target)]
            body = [changed(node, items=items, body=self._guarded(node, body, True))]
        return body

    def _Try(self, node: ast.Try) -> Block:
        self._bound.update(bindings(node))
        block = self.block(node.body)
        if node.handlers:
            kinds = (getattr(x.type, "elts", [x.type]) for x in node.handlers)
            is_narrow = all(getattr(x, "id", None) in _NARROW for some in kinds for x in some)
            handlers = [
                changed(
                    x,
                    type=x.type and self.real(x.type),
                    # At its end, the exception lets go of its frames.
                    body=[_finally(self.block(x.body), [self._do("now", x, None)])],
                )
                for x in node.handlers
            ]
            parts = {"handlers": handlers, "orelse": self.block(node.orelse), "finalbody": []}
            if is_narrow:
                inside = _finally(block, [self._do("delivering", node)])
                block = [self._do("careful", node), changed(node, body=[inside], **parts)]
            else:
                start, inside = self._guarded(node, block)
                block = [start, changed(node, body=[inside], **parts)]
        if node.finalbody:
            start, inside = self._guarded(node, block)
            block = [start, _finally([inside], self.block(node.finalbody))]
        return block

    _TryStar = _Try

    def _Raise(self, node: ast.Raise) -> Block:
        exc, cause = (part and self.through("now", part) for part in (node.exc, node.cause))
        return [changed(node, exc=exc, cause=cause)]

    def _Assert(self, node: ast.Assert) -> Block:
        return [changed(node, test=self.test(node.test), msg=node.msg and self.real(node.msg))]

    def _Match(self, node: ast.Match) -> Block:
        self._bound.update(bindings(node))
        cases = [
            changed(
                case,
                guard=case.guard and self.through("now", case.guard),
                body=self.block(case.body),
            )
            for case in node.cases
        ]
        names = (name for case in node.cases for name in bindings(case.pattern))
        subject = self.through("read", node.subject)
        return [*self._dropping(node, names), changed(node, subject=subject, cases=cases)]

    # An inner function may outlive the call, so its body stays. It gets a twin when it is called.

    def _FunctionDef(self, node: ast.FunctionDef) -> Block:
        decorators = [self.through("now", decorator) for decorator in node.decorator_list]
        new = changed(node, args=self.defaults(node.args), decorator_list=decorators)
        return [*self._dropping(node, [node.name]), new]

    _AsyncFunctionDef = _FunctionDef

    def _ClassDef(self, node: ast.ClassDef) -> Block:
        new = changed(
            node,
            bases=list(map(self.real, node.bases)),
            keywords=[changed(k, value=self.real(k.value)) for k in node.keywords],
            decorator_list=list(map(self.real, node.decorator_list)),
        )
        return [self._do("now", node, None), new]


def _finally(body: Block, ending: Block) -> ast.stmt:
    return at(body[0], ast.Try(body, [], [], ending))


def _binding(name: ast.Name, value: ast.expr) -> ast.expr:
    return at(value, ast.NamedExpr(changed(name, ctx=ast.Store()), value))


def _either(test: ast.expr, left: ast.Name, plain: Block, hooked: Block) -> ast.stmt:
    one = at(left, ast.Constant(1))
    counting = at(left, ast.AugAssign(changed(left, ctx=ast.Store()), ast.Sub(), one))
    return at(left, ast.If(test, [counting, *plain], hooked))


def _may_break(node: ast.stmt) -> bool:
    parts = walk(node)
    keys = (x.slice for x in parts if isinstance(x, ast.Subscript))
    return (
        ast.Call in map(type, parts) or type(node) is ast.For or not all(map(is_fixed_view, keys))
    )


def _first_reads(node: Any) -> list[str]:
    """The names that a statement of a run reads before it has bound them."""
    if not isinstance(node, ast.For):
        return [*liveness.reads(node)]
    found, bound = (
        [*liveness.reads(node.iter), *liveness.reads(node.target)],
        {*bindings(node.target)},
    )
    for part in node.body:
        found += [name for name in _first_reads(part) if name not in bound]
        bound.update(bindings(part) if not isinstance(part, ast.For) else ())
    return found


def _is_counting(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.For) and getattr(getattr(node.iter, "func", None), "id", "") == "range"
    )
