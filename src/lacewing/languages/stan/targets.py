"""The compiled functions that samplers call."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Builder, Module
from lacewing.compiler.control import Variable, add_to_target
from lacewing.compiler.ir import Memory, Scalar
from lacewing.compiler.jit import Compiled
from lacewing.compiler.merging import merge_repeated_iterations
from lacewing.compiler.sharing import differentiate_in_shares
from lacewing.compiler.workspace import Workspace
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.reshaping import flattened
from lacewing.languages.stan.lowering.context import Context
from lacewing.languages.stan.lowering.declarations import parts_of
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import calls_builtin
from lacewing.languages.stan.lowering.values import Value, copy_into, each, unwrapped
from lacewing.languages.stan.types import BASE_RANKS
from lacewing.languages.stan.unknowns.continuous import Coordinates
from lacewing.languages.stan.unknowns.layout import Layout
from lacewing.languages.stan.unknowns.posterior import Posterior, one_state, validate_block
from lacewing.languages.stan.unknowns.walks import IntegerUpdates, Walks, walkers
from lacewing.target.plan import SamplerChoice
from lacewing.target.quantities import DEVIANCE, Quantity
from lacewing.target.target import UPDATE, Inits, Position, Stepped, Target


@contextmanager
def staging() -> Iterator[None]:
    """Constants fold as compiled code would compute them, with no warnings."""
    try:
        with np.errstate(all="ignore"):
            yield
    except RecursionError:
        raise LacewingError("The program's expressions and calls are nested too deeply.") from None


class _Functions:
    """A module whose functions share a chain's state: the centring sites, and the integers that Gibbs steps move."""

    def __init__(self, posterior: Posterior, choice: SamplerChoice | None = None) -> None:
        self.posterior, self.layout = posterior, posterior.layout
        self.module = Module()
        self.walks = Walks(self.module, self.layout, choice) if choice and walkers(self.layout, choice) else None
        self.dimension = len(self.walks.free) if self.walks else self.layout.dimension  # of NUTS's position
        self.shared: dict[object, object] = {}
        self.effects = sum(unknown.size for unknown in self.layout.centred)
        self.stepped = self.layout.treated("gibbs")
        self.integers = sum(len(unknown.positions) for unknown in self.stepped)
        self.sites = self.module.state(np.zeros((2, self.effects))) if self.effects else None
        self.state = self.module.state(np.zeros(self.integers, np.int64)) if self.stepped else None
        self.updates = IntegerUpdates(self.module, self.stepped, choice or SamplerChoice())

    @contextmanager
    def function(self, name: str) -> Iterator[Builder]:
        with staging(), self.module.function(name) as builder:
            yield builder

    def begin(self, builder: Builder, context: Context, writable: bool = False, **uses: object) -> Frame:
        """A frame in which the real unknowns are bound."""
        position = Array(builder.parameter(0, self.dimension, writable), (self.dimension,))
        position = self.walks.whole(position) if self.walks else position
        sites = self.sites and Array(builder.pointer(self.sites), (2, self.effects))
        frame = self.posterior.frame(replace(context, shared=self.shared))
        self.posterior.bind_continuous(frame, Coordinates(position, sites, **uses))  # type: ignore[arg-type]
        return frame

    def bind_stepped(self, builder: Builder, frame: Frame) -> None:
        if self.state is not None:
            self.posterior.bind_discrete(frame, self.stepped, Array(builder.pointer(self.state), (self.integers,)))

    def density(self) -> None:
        program, dimension = self.posterior.program, self.dimension
        with self.function("density") as builder:
            running = (
                Variable(0.0) if calls_builtin([*program.transformed_parameters, *program.model], "target") else None
            )
            frame = self.begin(builder, Context(running=running))
            self.bind_stepped(builder, frame)
            self.posterior.score(frame)
            if running is not None:
                add_to_target(running.get())
            point, gradient = builder.parameter(0, dimension), builder.parameter(1, dimension, writable=True)
            merge_repeated_iterations(self.module, builder.open[0])
            differentiate_in_shares(builder, "density", point, gradient)

    def record(self, recorded: list[Quantity], deviance: Callable[[Frame], Value] | None = None) -> None:
        program, names = self.posterior.program, {quantity.name for quantity in recorded}
        generated = {
            part.name for s in program.generated_quantities if isinstance(s, syntax.Declaration) for part in parts_of(s)
        }
        with self.function("record") as builder:
            frame = self.begin(builder, Context(scores=False, is_strict=True))
            self.bind_stepped(builder, frame)
            self.posterior.draw_summed(frame)
            if deviance:
                frame.flow.bindings[DEVIANCE.name] = deviance(frame)
            frame.run_block(program.transformed_parameters, later=program.generated_quantities * 2)
            if names & generated or (recorded and not generated):
                frame.run_block(program.generated_quantities)
                validate_block(frame, program.generated_quantities)
            width = sum(len(quantity.elements) for quantity in recorded)
            row, start = builder.parameter(1, width, writable=True), 0
            for quantity in recorded:
                _write(quantity, _member(frame, quantity.name), Array(row, (len(quantity.elements),), start))
                start += len(quantity.elements)

    def effects_table(self) -> None:
        with self.function("effects") as builder:
            table = Array(builder.parameter(1, 3 * self.effects, writable=True), (3, self.effects))
            self.begin(builder, Context(scores=False), effects=table)

    def update(self) -> None:
        with self.function("update") as builder:
            adapts = builder.load(builder.parameter(1, 1)) > 0
            if self.state is not None:
                self._sweep_integers(builder, Array(builder.pointer(self.state), (self.integers,)), adapts)
            if self.walks:
                position = Array(builder.parameter(0, self.dimension), (self.dimension,))
                self.walks.sweep(position, adapts)

    def _sweep_integers(self, builder: Builder, state: Array, adapts: Scalar) -> None:
        frame = self.begin(builder, Context(scores=False))

        def score(inner: Frame) -> None:
            self.bind_stepped(builder, inner)
            self.posterior.score(inner)

        self.updates.sweep(state, lambda: one_state(frame, score), adapts)

    def workspace_like(self, compiled: Compiled, other: "_Functions", workspace: Workspace) -> Workspace:
        """For this module, with the state of a chain of another."""
        own = compiled.workspace(np.random.default_rng(0))
        for mine, theirs in ((self.sites, other.sites), (self.state, other.state)):
            if mine is not None and theirs is not None:
                own.arrays[mine].reshape(-1)[: theirs.size] = workspace.arrays[theirs].reshape(-1)
        return own


def _member(frame: Frame, name: str) -> Value:
    variable, *positions = name.split(".")
    value = frame.flow.bindings[variable]
    for position in positions:
        value = value[int(position) - 1]
    return unwrapped(value)


def _write(quantity: Quantity, value: Value, row: Array) -> None:
    if len(quantity.elements) == math.prod(quantity.shape):
        copy_into(row.reshape(*quantity.shape), value)
    else:
        flat, elements = flattened(value), Array.constant(quantity.elements)
        each(row.shape, lambda k: row.write([k], flat.element([elements.element([k])])))


def compile_target(
    posterior: Posterior,
    recorded: list[Quantity],
    choice: SamplerChoice | None = None,
    deviance: Callable[[Frame], Value] | None = None,
) -> Target:
    functions, layout = _Functions(posterior, choice), posterior.layout
    functions.density()
    functions.record(recorded, deviance)
    if functions.effects:
        functions.effects_table()
    if functions.stepped or functions.walks:
        functions.update()
    centred = sorted(layout.centred, key=lambda unknown: unknown.first_effect)
    target = Target(
        Compiled(functions.module),
        layout.dimension,
        layout.label,
        _Starter(functions),
        lambda workspace, position: _explain(functions, workspace, position),
        effects=np.array([unknown.start + k for unknown in centred for k in range(unknown.size)], np.int64),
        sites=functions.sites,
        transitions=[UPDATE] if functions.stepped or functions.walks else [],
        acceptance=functions.updates.acceptance,
    )
    target.extent = np.outer([0.0, 12.0], np.ones(layout.dimension))
    for unknown in layout.continuous:
        declared = unknown.part.declared
        if declared.kind in BASE_RANKS and not (declared.lower or declared.upper or unknown.prior):
            target.extent[1, unknown.start : unknown.start + unknown.size] = 1e9
    if functions.state is not None:
        target.stepped = Stepped(functions.state, np.arange(functions.integers), np.ones(functions.integers, bool))
    return _without_walked(target, functions.walks) if functions.walks else target


def _without_walked(whole: Target, walks: Walks) -> Target:
    """With a position that has only NUTS's own coordinates."""
    free = walks.free

    def start(workspace: Workspace, position: Position, inits: Inits, attempt: int) -> None:
        state = workspace.arrays[walks.state]
        state[:] = workspace.generator.uniform(-2, 2, len(state)) / (1 + attempt % 10)
        state[free] = position
        whole.start(workspace, state, inits, attempt)
        position[:] = state[free]

    return replace(
        whole,
        dimension=len(free),
        extent=None,
        label=lambda k: whole.label(int(free[k]) if k < len(free) else whole.dimension + k - len(free)),
        start=start,
        explain=lambda workspace, position: whole.explain(workspace, walks.joined(workspace, position)),
        effects=np.searchsorted(free, whole.effects),
        acceptance=lambda workspaces: walks.tuned.acceptance(workspaces) | whole.acceptance(workspaces),
    )


class _Starter:
    """Applies inits. The code for that is compiled only if there are any."""

    def __init__(self, functions: _Functions) -> None:
        self.functions = functions
        self.inverses: dict[frozenset[str], tuple[_Functions, Compiled, dict[str, Memory]]] = {}

    def __call__(self, workspace: Workspace, position: Position, inits: Inits, attempt: int) -> None:
        self._start_integers(workspace, inits, attempt)
        names = frozenset(unknown.part.name for unknown in self.functions.layout.continuous) & inits.keys()
        if not names:
            return
        if (key := frozenset(names)) not in self.inverses:
            self.inverses[key] = self._inverse(key)
        inverse, compiled, slots = self.inverses[key]
        own = inverse.workspace_like(compiled, self.functions, workspace)
        for name, slot in slots.items():
            own.bind(slot, np.array(inits[name], float, order="C").reshape(-1))
        compiled.call("start", own, position)
        # A bound may depend on a parameter that was left to chance, so another attempt may do.
        failure = own.take_failure()
        if failure is not None:
            position[:] = math.nan
            if attempt >= ATTEMPTS_WITH_INITS:
                raise failure

    def _inverse(self, names: frozenset[str]) -> tuple[_Functions, Compiled, dict[str, Memory]]:
        inverse = _Functions(self.functions.posterior)
        shapes = {u.part.name: u.shape for u in inverse.layout.continuous if u.part.name in names}
        slots = {name: inverse.module.slot(np.dtype(float), math.prod(shape)) for name, shape in shapes.items()}
        with inverse.function("start") as builder:
            inits = {name: Array(builder.pointer(slots[name]), shape) for name, shape in shapes.items()}
            inverse.begin(builder, Context(scores=False), writable=True, inits=inits)
        return inverse, Compiled(inverse.module, quick=True), slots

    def _start_integers(self, workspace: Workspace, inits: Inits, attempt: int) -> None:
        starts = []
        for unknown in self.functions.stepped:
            given = np.broadcast_to(inits.get(unknown.name, math.nan), unknown.shape).reshape(-1)[unknown.positions]
            for k in np.flatnonzero((given < unknown.lower) | (given > unknown.upper) | (given % 1 > 0))[:1]:
                cause = f"The init of {unknown.label(int(k))} is {given[k]:g}, which is not an int inside its bounds."
                raise LacewingError(cause, unknown.declaration.location)
            starts.append(np.where(np.isnan(given), unknown.guess(workspace.generator, attempt), given))
        if self.functions.state is not None:
            workspace.arrays[self.functions.state][:] = np.concatenate(starts)


ATTEMPTS_WITH_INITS = 100


def _explain(functions: _Functions, workspace: Workspace, position: Position) -> LacewingError:
    """Run the model again with every term checked, and with each unknown that is summed out at one of its values."""
    posterior = functions.posterior
    summed = [replace(unknown, method="gibbs") for unknown in posterior.layout.discrete if unknown.method != "gibbs"]
    checked = _Functions(replace(posterior, layout=Layout(posterior.layout.continuous, functions.stepped + summed)))
    try:
        with checked.function("check") as builder:
            frame = checked.begin(builder, Context(running=Variable(0.0), diagnosing=True, prints=False))
            checked.bind_stepped(builder, frame)
            checked.posterior.score(frame)
    except LacewingError as error:
        return error
    compiled = Compiled(checked.module, quick=True)
    own = checked.workspace_like(compiled, functions, workspace)
    if checked.state is not None and summed:
        own.arrays[checked.state][functions.integers :] = np.concatenate([unknown.upper for unknown in summed])
    compiled.call("check", own, position)
    failure = own.take_failure()
    if isinstance(failure, LacewingError):
        return failure
    cause = "Each term of the log density is finite, but the gradient or a parameter's transform is not."
    return LacewingError(cause, mend="Look for a lower bound above an upper one, or for a root, power or log of 0.")
