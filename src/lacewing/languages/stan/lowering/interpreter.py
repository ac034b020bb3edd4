"""The frame that joins up the lowering of expressions, statements and calls."""

from collections.abc import Sequence

from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering import calls, expressions, statements
from lacewing.languages.stan.lowering.frame import Frame


class Interpreter(Frame):
    value, truth = expressions.evaluate, expressions.truth
    call, invoke = calls.call, calls.invoke

    def run_block(self, body: Sequence[syntax.Statement], later: Sequence[syntax.Statement] = ()) -> None:
        statements.Scope(self, body, later).run()
