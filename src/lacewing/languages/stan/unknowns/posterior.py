"""The log density and the recorded quantities, built into whichever function is open."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lacewing.compiler.arrays import Array, View
from lacewing.compiler.control import Variable, loop
from lacewing.compiler.intrinsics import RandomSource, is_nan, maximum, select
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.reductions import log_sum_exp
from lacewing.languages.stan.lowering import declarations
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.context import Context
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.values import Cheap, Local, Value, each, item, map_leaves
from lacewing.languages.stan.unknowns.continuous import Coordinates
from lacewing.languages.stan.unknowns.discrete import Discrete, joint_states
from lacewing.languages.stan.unknowns.layout import Layout
from lacewing.library.window_gibbs import draw_by_logs


@dataclass
class Posterior:
    program: syntax.Program  # with the sizes of its blocks' own variables fixed
    constants: Constants
    layout: Layout

    def frame(self, context: Context) -> Frame:
        program = self.program
        blocks = (program.parameters, program.transformed_parameters, program.model, program.generated_quantities)
        bounds = [unknown.declaration.declared for unknown in self.layout.continuous if unknown.gaps]
        return self.constants.frame(context, [*(statement for block in blocks for statement in block), *bounds])

    def bind_continuous(self, frame: Frame, coordinates: Coordinates) -> None:
        values: dict[str, Value] = {}
        for unknown in self.layout.continuous:
            values[unknown.part.name] = coordinates.value(frame, unknown)
            declaration = unknown.declaration
            if all(part.name in values for part in declarations.parts_of(declaration)):
                parts = declarations.parts(declaration.name, declaration.declared)
                frame.flow.bindings[declaration.name] = map_leaves(lambda part: values[part.name], parts)

    @staticmethod
    def bind_discrete(frame: Frame, unknowns: Sequence[Discrete], values: Array) -> None:
        start = 0
        for unknown in unknowns:
            frame.flow.bindings[unknown.name] = unknown.value(values.part([start], [len(unknown.positions)]))
            start += len(unknown.positions)

    def score(self, frame: Frame) -> None:
        """Add the log density, given the unknowns that are not summed out."""
        if self.layout.treated("jointly"):
            frame.context.add(log_sum_exp(self._joint_logs(frame)[1]))
        else:
            self.run_model(frame)

    def run_model(self, frame: Frame, draws: bool = False) -> dict[str, View]:
        """With `draws`, gives a draw of each unknown that is summed out by element, in place of the sum."""
        program, separate = self.program, self.layout.treated("by element")
        for missing in self.layout.gaps:
            frame.context.gaps[frame.flow.bindings[missing.declaration.name].pointer.memory] = missing
        frame.run_block(program.transformed_parameters, later=program.model)
        validate_block(frame, program.transformed_parameters)
        postponed = [statement for unknown in separate for statement in unknown.statements]
        frame.run_block([statement for statement in program.model if statement not in postponed], later=postponed * 2)
        return {unknown.name: _sum_by_element(frame, unknown, draws) for unknown in separate}

    def _joint_logs(self, frame: Frame) -> tuple[Array, View]:
        unknowns = self.layout.treated("jointly")
        states = Array.constant(joint_states(unknowns))

        def run(inner: Frame, state: Scalar) -> None:
            self.bind_discrete(inner, unknowns, item(states, state))
            self.run_model(inner)

        return states, _logs_by_state(frame, states.shape[0], run)

    def draw_summed(self, frame: Frame) -> None:
        """Bind the unknowns that are summed out to a draw from their exact conditional distribution."""
        if self.layout.treated("jointly"):
            states, logs = self._joint_logs(frame)
            chosen = maximum(draw_by_logs(RandomSource(), logs), 0)
            self.bind_discrete(frame, self.layout.treated("jointly"), item(states, chosen))
        if self.layout.treated("by element"):
            frame.flow.bindings |= self.run_model(frame.nested(frame.flow.bindings), draws=True)


def validate_block(frame: Frame, statements: Sequence[syntax.Statement]) -> None:
    for statement in statements:
        if isinstance(statement, syntax.Declaration) and declarations.is_constrained(statement.declared):
            declarations.validate(frame, statement)


def one_state(frame: Frame, run: Callable[[Frame], None]) -> Scalar:
    """The log density that `run` adds, which is -inf where it rejects."""
    running = Variable(0.0)
    run(Frame(replace(frame.context, scores=True, running=running, one_state=True), frame.flow.bindings))
    value = running.get()
    return select(is_nan(value), -math.inf, value)


def _logs_by_state(frame: Frame, count: int, run: Callable[[Frame, Scalar], None], unrolled: int = 1) -> View:
    logs = Local.fresh((count,), "float")
    each(
        (count,),
        lambda state: logs.write([state], one_state(frame, lambda inner: run(inner, state))),
        unrolled=unrolled,
    )
    logs.pointer.memory.written_once = True
    logs.freeze()
    return logs


def _sum_by_element(frame: Frame, unknown: Discrete, draws: bool) -> View:
    lower, count = int(unknown.lower[0]), int(unknown.upper[0] - unknown.lower[0]) + 1
    drawn = Array.allocate(unknown.shape, "int", zeroed=False)

    def run(inner: Frame, state: Scalar) -> None:
        inner.flow.bindings[unknown.name] = Cheap(unknown.shape, lambda _: state + lower)
        for statement in unknown.loops:
            inner.flow.bindings[statement.variable] = element + 1
            inner.flow.unroll([statement.body], inner.run)

    with loop(0, unknown.shape[0]) as element:
        logs = _logs_by_state(frame, count, run, unrolled=1 if draws else 2)
        if draws:
            drawn.write([element], lower + draw_by_logs(RandomSource(), logs))
        else:
            frame.context.add(log_sum_exp(logs))
    return drawn
