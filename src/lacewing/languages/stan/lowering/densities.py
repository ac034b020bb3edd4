"""`~` and `target +=`. Each term goes to the log density on its own, so that its loop needs no tape."""

import math
from collections.abc import Sequence

from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import View
from lacewing.compiler.intrinsics import is_finite, select
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.constant_terms import without_constants
from lacewing.languages.stan.builtins.distributions import Batch, Observations, family_of, has_tails_at, is_in_domain
from lacewing.languages.stan.builtins.higher_order import whole_slice
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import calls_builtin, plain_name
from lacewing.languages.stan.runtime.context import Site, show_element
from lacewing.languages.stan.runtime.values import Value, each, element_of, shape_of, stored, total
from lacewing.languages.stan.types import INT
from lacewing.library import continuous
from lacewing.library.special import log_diff_exp
from lacewing.library.sufficient_statistics import add_reduced_normal
from lacewing.library.truncation import log_mass_between

MOST_UNROLLED_TERMS = 3


def tilde(frame: Frame, statement: syntax.Tilde) -> None:
    call, truncation = statement.density, statement.truncation
    if truncation is None:
        increment(frame, call)
        return
    site, values = frame.call_site(call), stored(tuple(map(frame.value, call.arguments)))
    lower: Scalar = -math.inf if truncation.lower is None else frame.value(truncation.lower)
    upper: Scalar = math.inf if truncation.upper is None else frame.value(truncation.upper)
    outcome = values[0]

    def outside(*index: Scalar) -> Scalar:
        x = element_of(outcome, index)
        return select(apply("or", x < lower, x > upper), -math.inf, 0.0)

    cause = "The value lies outside the bounds of the truncation."
    _add(frame.site(truncation), total(shape_of(outcome), outside), cause)
    if call.function is not None:
        frame.invoke(site, call.function, values, to_target=True)
        _add(site, -math.prod(shape_of(outcome)) * _user_log_mass(frame, call, truncation, lower, upper, values[1:]))
        return
    observations = _add_observations(frame, call, values)

    parameters = Batch(observations.batch.values[1:], observations.batch.varies[1:], observations.shape)
    shape, count = (parameters.shape, 1) if any(parameters.varies) else ((), math.prod(parameters.shape))

    def normalise(*index: Scalar) -> None:
        given = observations.family.convert(*parameters.at(*index))
        for end, is_given in ((lower, truncation.lower), (upper, truncation.upper)):
            if is_given and (holds := has_tails_at(observations.family, end, *given)) is not True:
                _add(site, select(holds, 0.0, -math.inf), "A bound of the truncation lies outside the support.")
        _add(site, -count * log_mass_between(observations.distribution, lower, upper, *given))

    each(shape, normalise, unrolled=1)


def _user_log_mass(
    frame: Frame,
    call: syntax.Call,
    truncation: syntax.Truncation,
    lower: Scalar,
    upper: Scalar,
    parameters: Sequence[Value],
) -> Scalar:
    def tail(function: syntax.Function | None, x: Scalar) -> Scalar:
        assert function is not None
        return frame.invoke(frame.call_site(call), function, [x, *parameters])

    below = lower - 1 if call.arguments[0].type.is_discrete else lower
    if truncation.lower is None:
        return 0.0 if truncation.upper is None else tail(truncation.lcdf, upper)
    if truncation.upper is None:
        return tail(truncation.lccdf, below)
    return log_diff_exp(tail(truncation.lcdf, upper), tail(truncation.lcdf, below))


def increment(frame: Frame, expression: syntax.Expression) -> None:
    site = frame.site(expression)
    if frame.context.running is not None and calls_builtin([expression], "target"):
        add_all(site, frame.value(expression))  # no part may be added before target() is read
        return
    match expression:
        case syntax.Binary(operator="+", left=left, right=right) if expression.type.is_scalar:
            increment(frame, left)
            increment(frame, right)
        case syntax.Binary(operator="-", left=left, right=right) if expression.type.is_scalar:
            increment(frame, left)
            _add(site, -frame.value(right))
        case syntax.Call(function=syntax.Function() as function, arguments=arguments):
            values = [frame.value(argument) for argument in arguments]
            frame.invoke(frame.call_site(expression), function, values, to_target=True)
        case syntax.Call(name="reduce_sum", arguments=[syntax.FunctionReference(function=partial_sum), *arguments]):
            assert partial_sum is not None
            whole = whole_slice(*map(frame.value, arguments))
            frame.invoke(frame.call_site(expression), partial_sum, whole, to_target=True)
        case syntax.Call(name="sum", arguments=[terms]):
            increment(frame, terms)
        case syntax.Call(name=name, arguments=arguments) if family_of(name):
            _add_observations(frame, expression, [frame.value(argument) for argument in arguments])
        case _:
            add_all(site, frame.value(expression))


def add_all(site: Site, terms: Value) -> None:
    each(shape_of(terms), lambda *index: _add(site, element_of(terms, index)))


def _add(site: Site, term: Scalar, cause: str = "This term of the log density is {}.") -> None:
    if site.context.diagnosing:
        site.reject_unless(is_finite(term), cause.format, term)
    site.context.add(term)


def _add_observations(frame: Frame, call: syntax.Call, values: Sequence[Value]) -> Observations:
    site, context, family = frame.call_site(call), frame.context, family_of(call.name)
    assert family is not None
    distribution = family.distribution
    can_reduce = distribution is continuous.normal and context.scores and not (context.running or context.diagnosing)
    can_reduce &= not call.roles

    def add(*index: Scalar) -> None:
        outcome, *parameters = observations.at(*index)
        if can_reduce and add_reduced_normal(outcome - parameters[0], parameters[1]):
            return
        term = distribution.log_density(outcome, *parameters)
        if call.roles:
            is_valid = is_in_domain(family, term, outcome, *parameters)
            term = select(is_valid, without_constants(site, term, observations.batch.at(*index)), -math.inf)
        if context.diagnosing:
            _diagnose(frame, call, observations, index, term)
        context.add(term)

    with site.locating():
        observations = Observations(site, family, *values)
        each(observations.shape, add, unrolled=1 if distribution.rank else MOST_UNROLLED_TERMS)
    return observations


def _diagnose(
    frame: Frame, call: syntax.Call, observations: Observations, index: Sequence[Scalar], term: Scalar
) -> None:
    name, position = _element_named(frame, call.arguments[0])
    position += index if observations.batch.varies[0] else ()
    values, family = observations.batch.at(*index), call.name.rpartition("_")[0]
    scalars = [value for value in values if not isinstance(value, View)]
    domain = observations.distribution.domain

    def describe(*details: float) -> str:
        numbers = iter(details[len(position) :])
        outcome, *parameters = ("..." if isinstance(value, View) else str(next(numbers)) for value in values)
        element = show_element(name, details[: len(position)]) if name else "The value"
        subject = element if outcome == "..." else f"{element} is {outcome}, which"
        needs = f" The distribution needs {domain}." if domain else ""
        return f"{subject} has no positive, finite density under {family}({', '.join(parameters)}).{needs}"

    frame.site(call).reject_unless(is_finite(term), describe, *position, *scalars)


def _element_named(frame: Frame, outcome: syntax.Expression) -> tuple[str | None, list[Scalar]]:
    """The variable and leading indices, from 0, where the outcome is written that plainly."""
    if isinstance(outcome, syntax.Promotion):
        outcome = outcome.operand
    if isinstance(outcome, syntax.Index) and all(getattr(index, "type", None) == INT for index in outcome.indexes):
        return plain_name(outcome.base), [frame.value(index) - 1 for index in outcome.indexes]  # type: ignore[arg-type]
    return plain_name(outcome), []
