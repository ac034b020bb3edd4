"""Which factors the analyses take for the likelihood."""

from collections.abc import Sequence
from dataclasses import replace

from lacewing.common.errors import LacewingError
from lacewing.graph.statements import Factor, Role, Statement, only

LOG_LIK = "log_lik"


def with_role(role: Role, statements: Sequence[Statement]) -> list[Factor]:
    return [factor for factor in only(Factor, statements) if factor.role == role]


def likelihood(statements: Sequence[Statement]) -> list[Factor]:
    """What the program states itself, if that was needed. Else no factor may be unclassified."""
    if stated := with_role("stated", statements):
        return [replace(factor, role="likelihood") for factor in stated]
    for factor in with_role("unclassified", statements):
        raise hidden_likelihood(factor)
    return with_role("likelihood", statements)


def hidden_likelihood(factor: Factor) -> LacewingError:
    mend = f"Give each observation's log likelihood in a generated quantity called {LOG_LIK}."
    return LacewingError("This statement hides which terms of the density are likelihood.", factor.location, mend)
