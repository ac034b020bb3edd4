"""Stan text to an unchecked tree: blocks, declarations and statements."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lark import Token, Tree

from lacewing.common.errors import LacewingError, Source
from lacewing.languages.parsing import load_parser, parse_text
from lacewing.languages.stan import syntax
from lacewing.languages.stan.expression_parser import ExpressionBuilder, complex_refusal
from lacewing.languages.stan.preprocessor import expand
from lacewing.languages.stan.slips import likely_mend
from lacewing.languages.stan.types import BASE_RANKS, DECLARED_BASES, VOID, Type, tuple_of

GRAMMAR = Path(__file__).with_name("grammar.lark")
BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)
SQUARE = ("cov_matrix", "corr_matrix", "cholesky_factor_corr", "cholesky_factor_cov")


def parse(source: Source, folder: Path | None = None) -> syntax.Program:
    """Included files are sought in `folder`, by default that of the file which the source names."""
    expansion = expand(source, folder or Path(source.name).parent)
    try:
        tree = parse_text(load_parser(GRAMMAR), Source(source.name, expansion.text()))
    except LacewingError as error:
        location = error.location and expansion.locate(error.location.line, error.location.column)
        raise LacewingError(error.cause, location, (location and likely_mend(location)) or error.mend) from None
    return _ProgramBuilder(expansion).program(tree)


class _ProgramBuilder(ExpressionBuilder):
    def program(self, tree: Tree[Any]) -> syntax.Program:
        program = syntax.Program(self.expansion.locate(1, 1))
        latest = -1
        for block in tree.children:
            name = "functions" if block.data == "functions" else " ".join(map(str, block.children[0].children))
            if BLOCKS.index(name) <= latest:
                fault = "appears twice" if name == BLOCKS[latest] else f"must come before the {BLOCKS[latest]} block"
                raise self.error(f"The {name} block {fault}.", block, f"The order is: {', '.join(BLOCKS)}.")
            latest = BLOCKS.index(name)
            if name == "functions":
                program.functions = [self.function(function) for function in block.children]
            else:
                setattr(program, name.replace(" ", "_"), self.statements(block.children[1:]))
        return program

    def function(self, tree: Tree[Any]) -> syntax.Function:
        returns, name, *arguments, body = tree.children
        return syntax.Function(
            self.locate(name),
            str(name),
            [self.argument(*argument.children) for argument in arguments],
            VOID if returns.children == [None, "void", None] else self.unsized(returns),
            self.body(body),
            is_forward=body.data == "skip",
        )

    def argument(self, data: Token | None, unsized: Tree[Any], name: Token) -> syntax.Argument:
        return syntax.Argument(self.locate(name), str(name), self.unsized(unsized), data is not None)

    def unsized(self, tree: Tree[Any]) -> Type:
        dimensions, element, old_dimensions = tree.children
        if dimensions and old_dimensions:
            raise self.error("This type has array dimensions both before and after it.", old_dimensions)
        brackets = dimensions or old_dimensions
        count = len(brackets.children) - 1 if brackets else 0
        if isinstance(element, Tree):
            return tuple_of(self.unsized(member) for member in element.children).array(count)
        kind = self.kind(element)
        if kind not in BASE_RANKS:
            mend = f"Write {DECLARED_BASES[kind]}."
            raise self.error(f"A function cannot take or return the constrained type {kind}.", element, mend)
        return Type(kind, count)

    def kind(self, word: Any) -> str:
        if word.startswith("complex"):
            raise complex_refusal(str(word), self.locate(word))
        if word == "void":
            raise self.error("void can only stand alone, as the result of a function.", word)
        return str(word)

    def declared(self, tree: Tree[Any]) -> syntax.DeclaredType:
        location, array_sizes = self.locate(tree), self.expressions(tree.children[0])
        if tree.data == "declared_tuple":
            members = [self.declared(member) for member in tree.children[1:]]
            return syntax.DeclaredType(location, "tuple", array_sizes, [], members)
        _, word, constraints, written_sizes = tree.children
        kind, sizes = self.kind(word), self.expressions(written_sizes)
        rank = BASE_RANKS[DECLARED_BASES[kind]]
        written_rank = 1 if kind in SQUARE else rank
        if len(sizes) != written_rank and (kind, len(sizes)) != ("cholesky_factor_cov", 2):
            count, example = [
                ("no size", f"array[N] {kind}"),
                ("one size", f"{kind}[N]"),
                ("two sizes", f"{kind}[M, N]"),
            ][written_rank]
            raise self.error(f"The type {kind} takes {count}.", word, f"Write it as in {example} x;")
        if len(sizes) < rank:
            sizes *= 2
        return syntax.DeclaredType(location, kind, array_sizes, sizes, [], **self.constraints(kind, constraints))

    def constraints(self, kind: str, tree: Tree[Any] | None) -> dict[str, syntax.Expression]:
        if tree is None:
            return {}
        if kind not in BASE_RANKS:
            raise self.error(f"A {kind} is already constrained, and takes no bounds, offset or multiplier.", tree)
        found = {}
        for constraint in tree.children:
            word, value = constraint.children
            if word in found:
                raise self.error(f"{word} is given twice.", word)
            found[str(word)] = self.expression(value)
        if found.keys() & {"offset", "multiplier"}:
            if kind == "int":
                raise self.error("An int cannot have an offset or a multiplier.", tree)
            if found.keys() & {"lower", "upper"}:
                raise self.error("A variable cannot have both bounds and an offset or multiplier.", tree)
        return found

    def declarations(self, tree: Tree[Any]) -> list[syntax.Statement]:
        shared = self.declared(tree.children[0])
        declarations: list[syntax.Statement] = []
        for declarator in tree.children[1:]:
            name, old_sizes, value = declarator.children
            if old_sizes and shared.array_sizes:
                mend = "Put all of them in array[...]."
                raise self.error(f"{name} has array sizes both before and after its name.", old_sizes, mend)
            declared = replace(shared, array_sizes=self.expressions(old_sizes)) if old_sizes else shared
            declarations.append(syntax.Declaration(self.locate(name), str(name), declared, self.optional(value)))
        return declarations

    def statements(self, trees: list[Any]) -> list[syntax.Statement]:
        statements = []
        for tree in trees:
            if tree.data == "declaration":
                statements += self.declarations(tree)
            elif tree.data != "skip":
                self.descend(tree)
                statements.append(self.statement(tree))
                self.depth -= 1
        return statements

    def body(self, tree: Tree[Any] | None) -> list[syntax.Statement]:
        if tree is None:
            return []
        return self.statements(tree.children if tree.data == "block" else [tree])

    def statement(self, tree: Tree[Any]) -> syntax.Statement:
        location = self.locate(tree)
        parts: list[Any] = [tree.data, *tree.children]
        match parts:
            case "assignment", target, assigner, value:
                operator = assigner[:-1] or None
                return syntax.Assignment(location, self.expression(target), self.expression(value), operator)
            case "tilde", outcome, name, arguments, bounds:
                density = syntax.Call(
                    self.locate(name), str(name), [self.expression(outcome), *self.expressions(arguments)]
                )
                lower, upper = map(self.optional, bounds.children) if bounds else (None, None)
                truncation = syntax.Truncation(self.locate(bounds), lower, upper) if bounds else None
                return syntax.Tilde(location, str(name), density, truncation)
            case "effect", expression:
                return self.effect(self.expression(expression))
            case "block", *_:
                return syntax.Block(location, self.body(tree))
            case "profile", _, block:
                return syntax.Block(location, self.body(block))
            case "if", condition, then, otherwise:
                return syntax.If(location, self.expression(condition), self.body(then), self.body(otherwise))
            case "for", name, lower, upper, body:
                return syntax.For(location, str(name), self.expression(lower), self.expression(upper), self.body(body))
            case "for_each", name, container, body:
                return syntax.ForEach(location, str(name), self.expression(container), self.body(body))
            case "while", condition, body:
                return syntax.While(location, self.expression(condition), self.body(body))
            case "return", value:
                return syntax.Return(location, self.optional(value))
            case _:
                return syntax.Break(location) if tree.data == "break" else syntax.Continue(location)

    def effect(self, expression: syntax.Expression) -> syntax.Statement:
        location = expression.location
        match expression:
            case syntax.Call(name="print" | "reject" | "fatal_error" as action, arguments=arguments):
                if not arguments or expression.has_bar:
                    raise LacewingError(f"{action} takes one or more values, separated by commas.", location)
                return syntax.Print(location, action, arguments)
            case syntax.Call(name="increment_log_prob", arguments=[value]):
                return syntax.Increment(location, "target", value)
            case syntax.Call():
                return syntax.CallStatement(location, expression)
        mend = "To assign, write = in place of ==." if getattr(expression, "operator", None) == "==" else None
        raise LacewingError("This expression is not a statement: nothing is done with its value.", location, mend)
