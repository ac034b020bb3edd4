"""Lark's trees of Stan expressions to syntax nodes, with the operators' precedence."""

from typing import Any

from lark import Token, Tree

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location
from lacewing.languages.stan import syntax
from lacewing.languages.stan.preprocessor import Expansion

LOOSEST_FIRST = ("||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "\\ %/%")
PRECEDENCE = {operator: level for level, operators in enumerate(LOOSEST_FIRST) for operator in operators.split()}
REGROUPABLE = ({"+", "-"}, {"&&"}, {"||"})
LONGEST_RUN = 32  # operands; a longer sum is split in halves, to keep the tree shallow
LARGEST_INT = 2**31 - 1

Parsed = Tree[Any] | Token


def complex_refusal(what: str, location: Location) -> LacewingError:
    mend = "Keep the real and imaginary parts in separate variables."
    return LacewingError(f"Complex numbers ({what}) are not supported.", location, mend)


class ExpressionBuilder:
    def __init__(self, expansion: Expansion) -> None:
        self.expansion = expansion
        self.depth = 0

    def locate(self, parsed: Parsed) -> Location:
        start = parsed if isinstance(parsed, Token) else parsed.meta
        return self.expansion.locate(start.line or 1, start.column or 1)

    def error(self, cause: str, parsed: Parsed, mend: str | None = None) -> LacewingError:
        return LacewingError(cause, self.locate(parsed), mend)

    def descend(self, parsed: Parsed, levels: int = 1) -> None:
        self.depth += levels
        if self.depth > limits.NESTING:
            cause = f"Operations and statements are nested more than {limits.NESTING} deep."
            raise self.error(cause, parsed, "Give names to the inner parts, or use a loop.")

    def optional(self, parsed: Parsed | None) -> syntax.Expression | None:
        return None if parsed is None else self.expression(parsed)

    def expressions(self, tree: Tree[Any] | None) -> list[syntax.Expression]:
        return [self.expression(child) for child in tree.children] if tree else []

    def expression(self, parsed: Parsed) -> syntax.Expression:
        if isinstance(parsed, Token):
            return self.atom(parsed)
        if parsed.data == "group":
            return self.expression(parsed.children[0])
        if parsed.data in ("chain", "bound"):
            items: list[Any] = parsed.children
            return self.chain(items[::2], items[1::2])
        self.descend(parsed)
        expression = self.compound(parsed)
        self.depth -= 1
        return expression

    def atom(self, token: Token) -> syntax.Expression:
        location = self.locate(token)
        if token.type == "NAME":
            return syntax.Variable(location, str(token))
        if token.type == "STRING":
            return syntax.Literal(location, token[1:-1])
        if token.endswith("i"):
            raise complex_refusal(str(token), location)
        digits = token.replace("_", "")
        if not digits.isdigit():
            return syntax.Literal(location, float(digits))
        if float(digits) > LARGEST_INT:
            raise LacewingError(f"An int can be at most {LARGEST_INT:,}.", location, "Add .0 to make this a real.")
        if digits.startswith("0") and digits.strip("0"):
            raise LacewingError("An integer cannot start with 0.", location, "Remove the leading zeros.")
        return syntax.Literal(location, int(float(digits)))

    def compound(self, tree: Tree[Any]) -> syntax.Expression:
        location = self.locate(tree)
        parts: list[Any] = [tree.data, *tree.children]
        match parts:
            case "index", base, *indexes:
                return syntax.Index(location, self.expression(base), [self.index(i, location) for i in indexes])
            case "call", name, arguments:
                return syntax.Call(location, str(name), self.expressions(arguments))
            case "call_with_bar", name, outcome, arguments:
                given = [self.expression(outcome), *self.expressions(arguments)]
                return syntax.Call(location, str(name), given, has_bar=True)
            case "prefix", operator, operand:
                return syntax.Unary(location, str(operator), self.expression(operand))
            case "power", base, operator, exponent:
                return syntax.Binary(
                    self.locate(operator), str(operator), self.expression(base), self.expression(exponent)
                )
            case "transpose", operand:
                return syntax.Unary(location, "'", self.expression(operand))
            case "conditional", *_:
                return syntax.Conditional(location, *self.expressions(tree))
            case "member", base, position:
                return syntax.Member(location, self.expression(base), int(min(float(position[1:]), LARGEST_INT)))
            case "array", *_:
                return syntax.ArrayLiteral(location, self.expressions(tree))
            case "row", items:
                return syntax.RowLiteral(location, self.expressions(items))
            case _:
                return syntax.TupleLiteral(location, self.expressions(tree))

    def index(self, parsed: Parsed | None, location: Location) -> syntax.Expression | syntax.Slice:
        if parsed is None:
            return syntax.Slice(location, None, None)
        if isinstance(parsed, Tree) and parsed.data == "slice":
            return syntax.Slice(self.locate(parsed), *map(self.optional, parsed.children))
        return self.expression(parsed)

    def chain(self, operands: list[Parsed], operators: list[Token]) -> syntax.Expression:
        """Operands with an operator between each pair. The loosest operator, and the last of those, is the root."""
        if not operators:
            return self.expression(operands[0])
        loosest = min(PRECEDENCE[operator] for operator in operators)
        splits = [i for i, operator in enumerate(operators) if PRECEDENCE[operator] == loosest]
        regroup = len(splits) >= LONGEST_RUN and any(operators[splits[0]] in family for family in REGROUPABLE)
        if not regroup and len(splits) > limits.NESTING:
            self.descend(operators[0], len(splits))
        split = splits[len(splits) // 2 if regroup else -1]
        root, later = operators[split], operators[split + 1 :]
        if regroup and root == "-":  # a - b + c is a - (b - c)
            later = [operator.update(value={"+": "-", "-": "+"}.get(operator, operator)) for operator in later]
        self.descend(root)
        left, right = self.chain(operands[: split + 1], operators[:split]), self.chain(operands[split + 1 :], later)
        self.depth -= 1
        return syntax.Binary(self.locate(root), str(root), left, right)
