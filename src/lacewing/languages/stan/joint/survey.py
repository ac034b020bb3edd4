"""Which elements of the data have a distribution. The first value of an autoregression, for one, has none."""

from functools import partial

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.compiler.arrays import Array
from lacewing.languages.stan import syntax
from lacewing.languages.stan.joint.running import Row, Running, action
from lacewing.languages.stan.lifting.pieces import Piece, Pieces
from lacewing.languages.stan.lifting.slicing import sliced
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.values import each, element_of, shape_of


def modelled(outcomes: Row, pieces: Pieces, constants: Constants, unknowns: Row, only: Piece | None = None) -> Mask:
    """Runs the loops and branches around each distribution statement, or `only` one, with every unknown at 1."""

    def mark(outcome: syntax.Expression, frame: Frame) -> None:
        places, marks = outcomes.places(frame, outcome), frame.context.shared["marks"]
        each(shape_of(places), lambda *index: marks.write([element_of(places, index)], 1.0), independent=False)

    def stage(frame: Frame) -> Array:
        marks = frame.context.shared["marks"] = Array.allocate((outcomes.width,))
        ones = Array.constant(np.ones(unknowns.width))
        Running(frame.context, frame.flow.bindings | unknowns.bindings(ones)).run(block)
        return marks

    kept: dict[syntax.Statement, list[syntax.Statement]] = {}
    for statement, own in pieces.by_statement.items():
        chosen = (piece for piece in own if only in (None, piece))
        for outcome in (piece.outcome for piece in chosen if piece.outcome and piece.subject in outcomes.spans):
            reading = syntax.Increment(statement.location, "target", outcome)
            kept.setdefault(statement, []).append(action(reading, partial(mark, outcome)))
    block = sliced(pieces.block, kept)
    return constants.compute(block, stage) > 0 if outcomes.width else np.zeros(0, bool)
