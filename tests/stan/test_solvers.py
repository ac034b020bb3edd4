"""The algebraic solvers, functions without a body, and include paths."""

import numpy as np
import pytest
from scipy.optimize import fsolve
from scipy.special import lambertw
from stan.running import assert_density, fault, generated, model

import lacewing as lw

PAIR = """
functions {
  vector pair(vector x, vector a, array[] real r, array[] int k) {
    return [x[1]^3 + x[2] - a[1], exp(x[2]) - k[1] * x[1] * a[2] - r[1]]';
  }
}
parameters { vector[2] a; }
model { target += [1, 3] * CALL; }
"""


@pytest.mark.parametrize(
    "call",
    [
        "solve_newton(pair, [1, 1]', a, {0.5}, {2})",
        "solve_powell_tol(pair, a, 1e-10, 1e-8, 100, a, {0.5}, {2})",
        "algebra_solver(pair, [1, 1]', a, {0.5}, {2}, 1e-10, 1e-6, 1e3)",
    ],
)
def test_roots_and_their_gradients(call):
    def reference(a):
        return fsolve(lambda x: [x[0] ** 3 + x[1] - a[0], np.exp(x[1]) - 2 * x[0] * a[1] - 0.5], [1, 1], xtol=1e-13) @ [
            1,
            3,
        ]

    assert_density(PAIR.replace("CALL", call), reference, [2.0, 0.7])


def test_a_tiny_root_a_singular_guess_and_a_large_system():
    text = """
    functions {
      vector tiny(vector x, real a) { return log(x) + 20 - a; }
      vector singular(vector x, real a) { return [x[1] * x[2] - a, x[1] - 1]'; }
      vector many(vector x, real a) { return x .* exp(x) - a * linspaced_vector(9, 1, 9); }
    }
    parameters { real a; }
    model {
      target += 1e9 * solve_newton(tiny, [1e-9]', a)[1] + solve_powell(singular, [0, 0]', a)[2];
      target += solve_newton(many, rep_vector(0, 9), a);
    }
    """
    assert_density(text, lambda a: 1e9 * np.exp(a[0] - 20) + a[0] + lambertw(a[0] * np.arange(1, 10)).real.sum(), [0.8])


def test_no_root_rejects_the_point():
    functions = "functions { vector f(vector x, real a) { return square(x) - a; } }"
    density = model(functions + "parameters { real a; } model { target += solve_newton(f, [1]', a); }").log_density
    assert [density([4.0])[0], density([-1.0])[0]] == [pytest.approx(2), -np.inf]
    assert (
        "solve_powell found no root"
        in fault(functions + "transformed data { vector[1] x = solve_powell(f, [1]', -1); }").cause
    )


def test_a_function_needs_a_body_only_if_it_is_reached():
    text = """
    functions { vector fast(vector x); }
    data { int linked; }
    generated quantities { vector[2] y = [1, 2]'; if (linked) y = fast(y); }
    """
    assert generated(text, linked=0)["y[2]"].item() == 2
    assert "fast(vector) is declared but never defined" in fault(text, linked=1).cause


def test_include_paths_come_after_the_folder_of_the_model(tmp_path):
    for folder, names in {"own": "a", "first": "ab", "second": "abc"}.items():
        (tmp_path / folder).mkdir()
        for name in names:
            (tmp_path / folder / f"{name}.stan").write_text(f"real {name} = {len(names)};")
    (path := tmp_path / "own" / "model.stan").write_text(
        "generated quantities {\n#include a.stan\n#include b.stan\n#include /c.stan\n}"
    )
    fit = lw.fit(path, include_paths=[tmp_path / "first", str(tmp_path / "second")], chains=1, draws=1, warmup=0)
    assert fit.draws.values.ravel().tolist() == [1, 2, 3]
    with pytest.raises(lw.LacewingError, match=r"(?s)c\.stan was not found.*first"):
        lw.Model(path, include_paths=tmp_path / "first")
    with pytest.raises(lw.LacewingError, match="third is not a folder"):
        lw.Model(path, include_paths=tmp_path / "third")
