import random
import re
from pathlib import Path

import pytest
from stan.programs import checked, expression, refusal, shown

from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.types import UNCHECKED

EVERY_CONSTRUCT = Path(__file__).with_name("every_construct.stan").read_text()


def test_every_expression_is_typed_and_every_reference_resolved():
    program = checked(EVERY_CONSTRUCT)
    nodes = list(syntax.walk(program))
    assert all(node.type != UNCHECKED for node in nodes if isinstance(node, syntax.Expression))
    assert all(node.function in program.functions for node in nodes if isinstance(node, syntax.FunctionReference))
    kinds = {*syntax.Expression.__subclasses__(), *syntax.Statement.__subclasses__()} - {syntax.Action}
    assert {type(node) for node in nodes} >= kinds


def test_recursion_refers_to_the_definition():
    (fibonacci,) = [f for f in checked(EVERY_CONSTRUCT).functions if f.name == "fibonacci"]
    assert {node.function for node in syntax.walk(fibonacci) if isinstance(node, syntax.Call)} == {fibonacci}


def test_the_overload_with_fewest_promotions_wins():
    functions = "real f(real a, real b) { return a; } int f(int a, int b) { return a; }"
    assert [str(expression(call, functions).type) for call in ("f(1, n)", "f(1, x)")] == ["int", "real"]


def test_a_users_function_can_replace_or_extend_a_built_in_one():
    functions = "real log1p(real a) { return a; }"
    assert expression("log1p(x)", functions).function is not None
    assert expression("log1p(v)", functions).function is None


def test_tilde_finds_new_and_old_densities_and_their_cdfs():
    built_in, new, old = checked("""
        functions {
          real a_lpdf(real y) { return y; } real a_lccdf(real y) { return y; }
          real b_log(real y) { return y; } real b_cdf_log(real y) { return y; }
        }
        model { 1 ~ poisson(2) T[1, ]; 1 ~ a() T[0, ]; 1 ~ b() T[0, 2]; }
    """).model
    assert (shown(built_in.density), shown(built_in.truncation.lower)) == ("poisson_lupmf(1, 2.0)", "1")
    assert (new.density.name, new.density.function.name, new.truncation.lccdf.name) == ("a_lupdf", "a_lpdf", "a_lccdf")
    assert (old.density.function.name, old.truncation.lcdf.name) == ("b_log", "b_cdf_log")


def test_compound_assignment_is_spelt_out():
    assignment = checked("model { vector[2] v; v[1] *= 1 + 2; }").model[1]
    assert (shown(assignment.target), shown(assignment.value)) == ("v[1]", "(v[1] * real((1 + 2)))")


def test_old_programs_can_use_the_word_jacobian():
    program = checked("""
        functions { real log_jacobian(real x) { return x; } }
        model { real jacobian = 0; jacobian += log_jacobian(1); }
    """)
    assert isinstance(program.model[1], syntax.Assignment)


def test_old_ode_calls_become_new_ones():
    program = checked("""
        functions { real[] f(real t, real[] y, real[] theta, real[] r, int[] i) { return y; } }
        data { real a[1]; int k[1]; }
        model { print(integrate_ode_bdf(f, a, 0, a, a, a, k, 0.1, 0.2, 1e3), integrate_ode(f, a, 0, a, a, a, k)); }
    """)
    assert [shown(call) for call in program.model[0].arguments] == [
        "to_array_2d(ode_bdf_tol(f_of_vector__, to_vector(a), 0.0, a, 0.1, 0.2, to_int(1000.0), a, a, k))",
        "to_array_2d(ode_rk45(f_of_vector__, to_vector(a), 0.0, a, a, a, k))",
    ]
    _, wrapper = program.functions
    assert shown(wrapper.body[0].value) == "to_vector(f(t, to_array_1d(y), theta, x_r, x_i))"


def test_a_function_that_returns_only_from_a_loop_fails_if_the_loop_is_empty():
    (function,) = checked("functions { int f(int n) { for (i in 1:n) return i; } }").functions
    assert function.body[-1].action == "fatal_error"


def test_integer_division_gets_a_notice():
    (notice,) = checked("model { print(1 %/% 2, 1.0 / 2,\n 1 / 2); }").notices
    assert notice.location.line == 2
    assert "remainder" in notice.text


SYSTEM = "functions { vector f(real t, vector y, real k) { return y; } } parameters { real p; }"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("data { real x; } model { real x; }", "already in use"),
        ("model { { real x; } x = 1; }", "not declared"),
        ("model { real x; } generated quantities { real y = x; }", "not declared"),
        ("data { real x; } model { x = 1; }", "cannot be assigned to in model"),
        ("model { for (i in 1:2) i = 3; }", "loop variable i cannot be assigned"),
        ("functions { void f(real a) { a = 1; } }", "argument a cannot be assigned"),
        ("model { int n = 1.5; }", "never becomes an int"),
        ("model { int n; n /= 2.0; }", "must have type int"),
        ("model { exp(1) = 2; }", "Only a variable"),
        ("model { matrix[2, 2] m; m[1:2][1] = [1, 2]; }", "only the last brackets"),
        ("model { real a; (a, a) = (1, 2); }", "twice"),
        ("model { int i; vector[2] v; (i, v[i]) = (1, 2); }", "both assigned and used"),
        ("model { real<lower=0> x; }", "cannot have constraints"),
        ("model { real x__; }", "two underscores"),
        ("data { real x = 1; }", "Move it to transformed data"),
        ("parameters { real x; x ~ normal(0, 1); }", "only declarations"),
        ("data { int<lower=0.5> n; }", "lower bound of n must have type int"),
        ("parameters { int<lower=1, upper=2> k; vector[k] v; }", "must come from data"),
        ("transformed parameters { int k; }", "cannot be an int"),
        ("model { real x = normal_rng(0, 1); }", "cannot be used in the model block"),
        ("generated quantities { 1 ~ normal(0, 1); }", "cannot be used in the generated quantities block"),
        ("generated quantities { real a = normal_lupdf(1 | 0, 1); }", "cannot be used"),
        ("functions { void f() { target += 1; } }", "ends in _lp"),
        ("model { jacobian += 1; }", "belongs in transformed parameters"),
        ("model { 1.5 ~ poisson(1); }", "distribution of integers"),
        ("model { 1 ~ normal_lpdf(0, 1); }", "leave out the suffix"),
        ("model { 1 ~ nromal(0, 1); }", "Did you mean normal?"),
        ("model { 1 ~ categorical([1]') T[1, 2]; }", "cannot be truncated"),
        ("model { normal_lpdf(1 | 0, 1); }", "target +="),
        ("model { break; }", "inside a loop"),
        ("model { return; }", "inside a function"),
        ("functions { real f(int n) { if (n) return 1; } }", "without returning"),
        ("functions { real f() { while (1) { break; } } }", "without returning"),
        ("functions { void f() {} void f() {} }", "already defined"),
        ("functions { void f() {} } model { real x = f(); }", "void function"),
        ("functions { real f_lpdf(int y) { return 0; } }", "Name it f_lpmf"),
        ("functions { void f(int a, real b) {} void f(real a, int b) {} } model { f(1, 1); }", "equally well"),
        ("functions { void f(data real a) {} } parameters { real p; } model { f(2 * p); }", "must be data"),
        (SYSTEM + "model { print(ode_rk45(f, [1]', 0, {1})); }", "needs vector f(real, vector)"),
        (SYSTEM + "model { print(ode_bdf_tol(f, [1]', 0, {1}, p, 1, 1, 1)); }", "relative_tolerance"),
        (SYSTEM + "model { print(reduce_sum(g, {1}, 1)); }", "g is not one"),
    ],
)
def test_refusals(text, words):
    error = refusal(text)
    assert words in str(error)
    assert error.location is not None


def test_damaged_programs_give_only_located_errors():
    tokens = re.findall(r'\w+|"[^"]*"|\s+|[-+*/%=]+|.', EVERY_CONSTRUCT)
    places = [i for i, token in enumerate(tokens) if not token.isspace()]
    rng = random.Random(1)
    for _ in range(200):
        damaged = list(tokens)
        damaged[rng.choice(places)] = rng.choice(["", tokens[rng.choice(places)]])
        try:
            checked("".join(damaged))
        except LacewingError as error:
            assert str(error).startswith("model.stan:")
