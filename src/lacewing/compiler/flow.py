"""Named variables under structured control flow, for front ends of imperative languages.

A variable is bound to a value, not to memory, for as long as possible, so constants fold and invariants hoist.
Where branches meet, the values are merged. A loop carries the variables that it assigns in memory.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from lacewing.compiler.algebra import apply, convert, widest
from lacewing.compiler.builder import current
from lacewing.compiler.control import Variable, branches, loop, repeat_while
from lacewing.compiler.ir import Block, KernelError, Node, Scalar, Type, is_scalar, type_of

Statement = TypeVar("Statement")

# Bindings that no program can name.
SKIPPING = "$skipping"  # the rest of this iteration, or of the function, is skipped
LEAVING = "$leaving"  # the innermost loop ends
RETURNED = "$returned"
RESULT = "$result"


class Ambiguous:
    """The binding of a name that means different arrays on different paths."""


class Sum:
    """The binding, inside a loop, of a variable that the loop only adds to."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable


class _Widened(Exception):
    """A loop gave a variable a wider type than it had on entry, so the loop is built again."""

    def __init__(self, variable: Variable, type: Type) -> None:
        self.variable = variable
        self.type = type


class Flow:
    """The bindings of one function body."""

    def __init__(self, bindings: dict[str, Any]) -> None:
        self.bindings = {**bindings, SKIPPING: False, LEAVING: False, RETURNED: False}

    @property
    def result(self) -> Any:
        return self.bindings.get(RESULT)

    def add(self, name: str, amount: Scalar) -> None:
        binding = self.bindings[name]
        if isinstance(binding, Sum):
            _insist_fits(binding.variable, amount)
            binding.variable.add(amount)
        else:
            self.bindings[name] = apply("add", binding, amount)

    def skip_iteration(self) -> None:
        self.bindings[SKIPPING] = True

    def leave_loop(self) -> None:
        self.bindings |= {SKIPPING: True, LEAVING: True}

    def leave_function(self, result: Any) -> None:
        self.bindings |= {SKIPPING: True, LEAVING: True, RETURNED: True, RESULT: result}

    def run(self, statements: Sequence[Statement], execute: Callable[[Statement], None]) -> None:
        """Execute statements in order, each only where no earlier one has jumped."""
        for position, statement in enumerate(statements):
            if self.bindings[SKIPPING] is not False:
                self._unless_skipping(lambda rest=statements[position:]: self.run(rest, execute))  # type: ignore[misc]
                return
            execute(statement)

    def _unless_skipping(self, proceed: Callable[[], None]) -> None:
        def unskipped() -> None:
            self.bindings |= {SKIPPING: False, LEAVING: False, RETURNED: False}
            self.bindings.pop(RESULT, None)
            proceed()

        self.branch(self.bindings[SKIPPING], self.skip_iteration, unskipped)

    def branch(self, condition: Scalar, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Run one of two actions, and give what it returns. Branches of pure arithmetic become selections."""
        condition = convert(condition, "bool")
        if not isinstance(condition, Node):
            return then() if condition else otherwise()
        before = self.bindings
        ends, answers = [], []
        with branches(condition) as blocks:
            for block, action in zip(blocks, (then, otherwise), strict=True):
                self.bindings = dict(before)
                with current().inside(block):
                    answers.append(action())
                ends.append(self.bindings)
            pending = {}
            for name in ends[0] | ends[1]:
                # What a branch that has returned did to ordinary variables is never seen.
                seen = [end if name[0] == "$" or end[RETURNED] is not True else {} for end in ends]
                pending[name] = _merge(condition, blocks, *(end.get(name, _ABSENT) for end in seen))
            answer = _merge(condition, blocks, *answers)
        merged = {name: finish() for name, finish in pending.items()}
        self.bindings = {name: value for name, value in merged.items() if value is not _ABSENT}
        return answer()

    def unroll(self, items: Iterable[Any], body: Callable[[Any], None]) -> None:
        """A loop whose body is built once for each item."""
        for item in items:
            self._unless_skipping(lambda item=item: body(item))  # type: ignore[misc]
            self.bindings[SKIPPING] = self.bindings[LEAVING]
        self.bindings[SKIPPING] = self.bindings[LEAVING] = self.bindings[RETURNED]

    def for_range(
        self,
        start: Scalar,
        stop: Scalar,
        body: Callable[[Node], None],
        assigned: Collection[str],
        summed: Collection[str] = (),
        may_leave: bool = False,
    ) -> None:
        """A counted loop. `summed` are those assigned names that it only adds to; `may_leave` is break or return."""
        if not isinstance(stop - start, Node) and stop - start <= 0:
            return
        if may_leave:
            counter = Variable(start, "int")

            def step() -> None:
                index = counter.get()
                counter.add(1)
                body(index)

            self.while_true(lambda: counter.get() < stop, step, assigned, summed)
            return

        def build(enter: Callable[[], None], leave: Callable[[], None]) -> None:
            with loop(start, stop) as index:
                enter()
                body(index)
                leave()

        self._carry(build, assigned, summed)

    def while_true(
        self,
        condition: Callable[[], Scalar],
        body: Callable[[], None],
        assigned: Collection[str],
        summed: Collection[str] = (),
    ) -> None:
        def build(enter: Callable[[], None], leave: Callable[[], None]) -> None:
            again = Variable(True)
            with repeat_while(again):
                enter()
                self.branch(condition(), body, self.leave_loop)
                again.set(apply("not", self.bindings[LEAVING]))
                leave()

        self._carry(build, assigned, summed)

    def _carry(self, build: Callable[..., None], assigned: Collection[str], summed: Collection[str]) -> None:
        builder, before = current(), self.bindings
        depth = builder.depth
        carried = {name: Variable(before[name]) for name in sorted(assigned) if is_scalar(before.get(name))}
        results: list[Variable] = []

        def enter() -> None:
            self.bindings = before | {name: Sum(v) if name in summed else v.get() for name, v in carried.items()}

        def leave() -> None:
            for name in sorted(assigned):  # the text of the code is its key in the cache
                now = self.bindings.get(name)
                if name in carried and name not in summed and now is not None:
                    _insist_fits(carried[name], now)
                    carried[name].set(now)
                elif name in before and name not in carried and now is not None and now is not before[name]:
                    raise KernelError(f"a loop can give {name} new elements, but cannot make it another array")
            if self.bindings[RETURNED] is not False:
                for value in (self.bindings[RETURNED], self.result):
                    if value is not None:
                        with builder.at(depth):
                            results.append(Variable(0, type_of(value)))
                        results[-1].set(value)

        while True:
            try:
                build(enter, leave)
                break
            except _Widened as widened:
                name = next((name for name, variable in carried.items() if variable is widened.variable), "")
                if not name:
                    raise
                carried[name] = Variable(before[name], widened.type)
                results.clear()
        self.bindings = before | {name: variable.get() for name, variable in carried.items()}
        if results:
            self.bindings |= dict.fromkeys((SKIPPING, LEAVING, RETURNED), results[0].get())
            self.bindings[RESULT] = results[1].get() if len(results) > 1 else None


def _insist_fits(variable: Variable, value: Scalar) -> None:
    needed = widest(variable.type, type_of(value))
    if needed != variable.type:
        raise _Widened(variable, needed)


_ABSENT = object()


def _merge(condition: Node, blocks: tuple[Block, Block], first: Any, second: Any) -> Callable[[], Any]:
    """Prepare the value of a binding after two branches. The answer is fetched once the branches are closed."""
    builder = current()
    present = [value for value in (first, second) if value is not _ABSENT]
    if first is second:
        return lambda: first
    if all(isinstance(value, tuple) for value in present) and len({len(value) for value in present}) == 1:
        sides = [[_ABSENT] * len(present[0]) if value is _ABSENT else value for value in (first, second)]
        parts = [_merge(condition, blocks, a, b) for a, b in zip(*sides, strict=True)]
        rebuild = getattr(present[0], "_make", tuple)  # a named tuple keeps its names
        return lambda: rebuild(part() for part in parts)
    if not all(map(is_scalar, present)):
        return lambda: present[0] if len(present) == 1 else Ambiguous()
    if all(map(builder.is_visible, present)):
        return lambda: apply("select", condition, first, second) if len(present) == 2 else present[0]
    meeting = Variable(0, widest(*map(type_of, present)))
    for block, value in zip(blocks, (first, second), strict=True):
        if value is not _ABSENT:
            with builder.inside(block):
                meeting.set(value)
    return meeting.get
