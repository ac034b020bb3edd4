"""A program lifted for the analyses: every term has its role, and knows the elements that it is a density of."""

import copy
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError
from lacewing.graph.likelihood import LOG_LIK
from lacewing.graph.statements import Factor, RandomVariable, Role, Statement, rows_and_slots, slots_of
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.assembly import Assembly
from lacewing.languages.stan.lifting.inlining import inlined
from lacewing.languages.stan.lifting.pieces import Piece
from lacewing.languages.stan.lifting.program import Program
from lacewing.languages.stan.lifting.slicing import assigned, declared, rewritten, simple_statements, sliced
from lacewing.languages.stan.lifting.variation import Unliftable
from lacewing.languages.stan.lowering.declarations import parts_of
from lacewing.languages.stan.lowering.usage import calls_builtin
from lacewing.library.restriction import stated_likelihood


def for_analysis(program: Program, states_likelihood: bool = False) -> Program:
    """With `states_likelihood`, the block ends by adding the program's own `log_lik`, as a piece of its own kind."""
    tree, twin, ending = program.tree, copy.copy(program), list[syntax.Statement]()
    if states_likelihood and (own := _stated(tree)):
        total = syntax.Increment(own.location, "target", syntax.Variable(own.location, LOG_LIK, type=own.declared.type))
        ending = [*sliced(inlined(tree.generated_quantities), {}, [LOG_LIK]), total]

    def without_prints(statement: syntax.Statement) -> list[syntax.Statement]:
        return (
            [] if getattr(statement, "action", "") == "print" and calls_builtin([statement], "target") else [statement]
        )

    model = syntax.Block(tree.location, rewritten(inlined(tree.model), without_prints))
    twin.sort(replace(tree, transformed_parameters=inlined(tree.transformed_parameters), model=[model]), ending)
    return twin


def _stated(tree: syntax.Program) -> syntax.Declaration | None:
    found = declared([*tree.transformed_parameters, *tree.generated_quantities]).get(LOG_LIK)
    return found if found and found.declared.type.is_numeric else None


def liftable(program: Program, chosen: Collection[syntax.Statement]) -> list[syntax.Statement]:
    """Those that can be lifted by themselves."""

    def is_liftable(statement: syntax.Statement) -> bool:
        try:
            Assembly(program, [statement], as_written=False).lift()
        except (Unliftable, LacewingError):
            return False
        return True

    return list(filter(is_liftable, chosen))


def is_tangled(program: Program) -> bool:
    """Whether its terms cannot be run apart, since they read the target or an assignment adds to it."""
    return program.reads_target or any(map(assigned, program.selection.effects))


class Whole(Assembly):
    """What is not chosen stays opaque, as one factor for each role."""

    def __init__(self, program: Program, chosen: Collection[syntax.Statement]) -> None:
        super().__init__(program, chosen, as_written=False)
        self.of_data = [piece for piece in program.pieces.values() if piece.kind == "likelihood" and piece.subject]
        self.observed = list(dict.fromkeys(piece.subject or "" for piece in self.of_data))
        for name in (name for name in self.observed if name not in self.slots.variables):
            self._declare_data(name)

    @property
    def unplaced(self) -> set[Piece]:
        """The pieces of which it is not known what elements they are of."""
        opaque = {inner for inner, _ in simple_statements(list(self.lifting.variation.opaque))}
        found = {piece for s, piece in self.program.pieces.items() if s in opaque or s not in self.chosen}
        return found | {addend.piece for addend in self.addends if addend.piece and addend.factor.outcome is None}

    def observations(self) -> Ints:
        """The slots of the data that have a distribution. The first value of an autoregression, for one, has none."""
        outcomes = (addend.factor.outcome for addend in self.addends if addend.piece in self.of_data)
        found = [slots_of(outcome) for outcome in outcomes if outcome]
        found += [self.slots.variables[p.subject or ""].slots for p in self.unplaced.intersection(self.of_data)]
        return np.concatenate([np.zeros(0, int), *found])

    def statements(self) -> list[Statement]:
        return [part for statement in super().statements() for part in self._with_subjects(statement)]

    def _with_subjects(self, factor: Statement) -> list[Statement]:
        """The term of several elements is that of the first that was observed. With none, it is their prior."""
        if not isinstance(factor, Factor):
            return [factor]
        if factor.role == "stated" and (own := _stated(self.program.tree)) and factor.distribution is stated_likelihood:
            variable = self.slots.declare(LOG_LIK, parts_of(own)[0].fixed_shape)
            return [replace(factor, subject=variable.slots) if variable.size == factor.count else factor]
        if factor.outcome is None:
            return [factor]
        (rows, slots), count = rows_and_slots(factor.outcome), self.slots.count
        firsts = np.full(factor.count, 2 * count)
        np.minimum.at(firsts, rows, slots + count * ~self.slots.known[slots])
        factor = replace(factor, subject=np.where(firsts < 2 * count, firsts % count, factor.subject))
        return [*factor.where(firsts < count), *replace(factor, role="prior").where(firsts >= count)]

    def _as_sampled(self, variable: RandomVariable) -> RandomVariable:
        return variable  # a uniform distribution would add a constant that the program lacks

    def _role(self, statement: syntax.Statement) -> Role:
        piece = self.program.pieces.get(statement)
        if is_tangled(self.program) and not (piece and piece.kind == "stated"):
            return "unclassified"
        return piece.role if piece else "constraint"
