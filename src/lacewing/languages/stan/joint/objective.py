"""A Stan program's density as optimisers want it: with no Jacobian, and without chosen priors."""

from collections.abc import Collection
from dataclasses import replace

from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.joint.terms import LOG_LIK, hidden_likelihood
from lacewing.languages.stan.lifting.pieces import Piece, Pieces
from lacewing.languages.stan.lifting.slicing import declared, rewritten, sliced
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.targets import compile_target, staging
from lacewing.languages.stan.unknowns.continuous import Coordinates
from lacewing.languages.stan.unknowns.discrete import choose_methods
from lacewing.languages.stan.unknowns.layout import Layout, with_priors
from lacewing.languages.stan.unknowns.posterior import Posterior
from lacewing.target.quantities import Quantity
from lacewing.target.target import Target


class _WithoutJacobian(Posterior):
    def bind_continuous(self, frame: Frame, coordinates: Coordinates) -> None:
        silent = Frame(replace(frame.context, scores=False, running=None), frame.flow.bindings)
        super().bind_continuous(silent, coordinates)
        frame.flow.bindings = silent.flow.bindings


def compile_objective(
    program: syntax.Program,
    pieces: Pieces,
    constants: Constants,
    layout: Layout,
    recorded: list[Quantity],
    flattened: Collection[str],
) -> Target:
    changed = _without_priors(program, pieces, {name.partition(".")[0] for name in flattened})
    with staging():
        chosen = with_priors(layout, program, constants, set(pieces.parameters))
        chosen.discrete = choose_methods(chosen.discrete, set(), changed, constants)
    for unknown in chosen.treated("gibbs"):
        cause = f"{unknown.name} has too many values to sum out, so it cannot be optimised."
        raise LacewingError(cause, unknown.declaration.location, "Sample the posterior instead.")
    return compile_target(_WithoutJacobian(changed, constants, chosen), recorded)


def _without_priors(program: syntax.Program, pieces: Pieces, flattened: set[str]) -> syntax.Program:
    hidden = [piece for piece in pieces.all if piece.kind == "hidden"] if flattened else []

    def is_kept(piece: Piece) -> bool:
        if getattr(piece.statement, "accumulator", None) == "jacobian":
            return False
        return not (flattened and piece.unknowns <= flattened) if piece.kind == "prior" else not hidden

    def change(statement: syntax.Statement) -> list[syntax.Statement]:
        if statement not in pieces.by_statement or not isinstance(statement, syntax.Tilde | syntax.Increment):
            return [] if hidden and isinstance(statement, syntax.CallStatement) else [statement]
        return [piece.statement for piece in pieces.by_statement[statement] if is_kept(piece)]

    model = rewritten(program.model, change)
    if hidden:
        declaration = declared([*program.transformed_parameters, *program.generated_quantities]).get(LOG_LIK)
        if declaration is None or any(isinstance(p.statement, syntax.Declaration | syntax.Assignment) for p in hidden):
            raise hidden_likelihood(hidden[0])
        location = declaration.location
        total = syntax.Increment(location, "target", syntax.Variable(location, LOG_LIK, type=declaration.declared.type))
        model = [syntax.Block(location, model), *sliced(program.generated_quantities, {}, [LOG_LIK]), total]
    return replace(program, transformed_parameters=rewritten(program.transformed_parameters, change), model=model)
