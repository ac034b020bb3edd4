import pytest
from stan.programs import checked, expression, refusal, shown

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Source
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker import check
from lacewing.languages.stan.parser import parse


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("x - x - x * x", "((x - x) - (x * x))"),
        ("-x ^ 2", "(-(x ^ 2.0))"),
        ("-2 ^ -x ^ x", "(-(2.0 ^ (-(x ^ x))))"),
        ("n || n && n == n < n + n", "(n || (n && (n == (n < (n + n)))))"),
        ("n * n %/% n", "(n * (n / n))"),
        ("m * m \\ v", "(m * (m \\ v))"),
        ("n ? x : n ? x : x", "(n ? x : (n ? x : x))"),
        ("m' * v[2:]", "(transpose(m) * v[2:])"),
        ("m[, n ? 1 : 2 : 3]", "m[:, (n ? 1 : 2):3]"),
        ("t.2[1] + .5 + 1. + 1_000e-3", "(((t.2[1] + 0.5) + 1.0) + 1.0)"),
        ("x<-1", "(x < -1.0)"),
    ],
)
def test_precedence(text, tree):
    assert shown(expression(text)) == tree


def test_old_syntax_gives_the_same_tree_as_new():
    old = checked("""
        functions { real first(real[,] a) { return a[1][1]; } }
        data { real<lower=0> y[3, 2]; vector[2] offset[3]; }  # kommentti: ä <- ö
        model { real s; if (y[1, 1]<-1) s <- -1; else s<-y[1, 1]<-2; increment_log_prob(s); }
    """)
    new = checked("""
        functions { real first(array[,] real a) { return a[1, 1]; } }
        data { array[3, 2] real<lower=0> y; array[3] vector[2] offset; }
        model { real s; if (y[1, 1] < -1) s = -1; else s = y[1, 1] < -2; target += s; }
    """)
    assert repr(old) == repr(new)


def test_declarations_are_split_and_square_sizes_doubled():
    first, second, square = checked("transformed data { real a = 1, b[2]; cov_matrix[3] S; }").transformed_data
    assert (first.name, str(first.declared.type), shown(first.value)) == ("a", "real", "1.0")
    assert (second.name, str(second.declared.type), second.value) == ("b", "array[] real", None)
    assert [size.value for size in square.declared.sizes] == [3, 3]


def test_else_belongs_to_the_nearest_if():
    (outer,) = checked("model { if (1) if (2) print(1); else print(2); }").model
    assert (len(outer.otherwise), len(outer.then[0].otherwise)) == (0, 1)


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("data {\n  int N\n  real y;\n}", (2, 8), "';' missing"),
        ("model {\n  for (i in 1:3) {\n}", (1, 7), "never closed"),
        ("model { } }", (1, 11), "closes nothing"),
        ("model { 1 ~ normal(0, 1; }", (1, 24), "'(' at line 1, column 19 is still open"),
        ("model { real x = ; }", (1, 18), "where an expression was expected"),
        ("data { real<lower=0 y; }", (1, 21), "'>'"),
        ("modle { }", (1, 1), "Did you mean model?"),
        ("data { vectr[3] y; }", (1, 17), "Did you mean vector?"),
        ("data { vector[3]<lower=0> y; }", (1, 17), "vector<lower=0>[N]"),
        ("model { real x = 2**3; }", (1, 20), "Write ^"),
        ("model { real x = 1 − 2; }", (1, 20), "Type - in its place"),
        ("model { } /* open", (1, 11), "comment is never closed"),
        ("model { } data { }", (1, 11), "must come before the model block"),
        ("data { matrix[3] m; }", (1, 8), "two sizes"),
        ("data { real<lower=0, offset=1> x; }", (1, 12), "both bounds and an offset"),
        ("model { real x = 3000000000; }", (1, 18), "Add .0"),
        ("data { complex z; }", (1, 8), "Complex numbers (complex) are not supported"),
    ],
)
def test_syntax_errors(text, place, words):
    error = refusal(text)
    assert (error.location.line, error.location.column) == place
    assert words in str(error)


def evaluate(node):
    if isinstance(node, syntax.Literal):
        return node.value
    left, right = evaluate(node.left), evaluate(node.right)
    return {"+": left + right, "-": left - right, "*": left * right}[node.operator]


def test_a_long_sum_is_regrouped_without_changing_its_value():
    terms = [(-1 if i % 3 else 1, i) for i in range(1, 2000)]
    text = "0" + "".join(f" {'+' if sign > 0 else '-'} {i} * 2" for sign, i in terms)
    assert evaluate(expression(text)) == sum(sign * i * 2 for sign, i in terms)


DEEP = {
    "brackets": lambda depth: f"print({'(' * depth}1{')' * depth});",
    "calls": lambda depth: f"print({'exp(' * depth}1{')' * depth});",
    "slices": lambda depth: f"array[1] int k; print({'k[1:' * (depth // 2)}1{'][1]' * (depth // 2)});",
    "signs": lambda depth: f"print({'!' * depth}1);",
    "powers": lambda depth: f"print({'2^' * depth}1);",
    "quotients": lambda depth: f"print({'2./' * depth}1);",
    "transposes": lambda depth: "print([1]" + "'" * depth + ");",
    "conditionals": lambda depth: f"print({'1 ? 1 : ' * depth}1);",
    "branches": lambda depth: f"{'if (1) print(1); else ' * depth};",
    "blocks": lambda depth: "{" * depth + "}" * depth,
}


@pytest.mark.parametrize("kind", DEEP)
def test_nesting_is_handled_up_to_the_limit_and_refused_past_it(kind):
    checked(f"model {{ {DEEP[kind](limits.NESTING - 4)} }}")
    assert f"more than {limits.NESTING} deep" in refusal(f"model {{ {DEEP[kind](1500)} }}").cause


def check_file(path):
    return check(parse(Source(str(path), path.read_text())))


def test_includes_nest_and_keep_their_own_locations(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/outer.stan").write_text('real a;\n#include "inner.stan"')
    (tmp_path / "parts/inner.stan").write_text("\n\n real b; // no final newline")
    (tmp_path / "model.stan").write_text("// #include absent\ndata { #include <parts/outer.stan> real c; }")
    places = [
        (d.location.source.name, d.location.line, d.location.column) for d in check_file(tmp_path / "model.stan").data
    ]
    assert places == [
        (str(tmp_path / "parts/outer.stan"), 1, 6),
        (str(tmp_path / "parts/inner.stan"), 3, 7),
        (str(tmp_path / "model.stan"), 2, 41),
    ]


@pytest.mark.parametrize(
    ("included", "words"),
    [
        ("#include part.stan", "includes itself"),
        ("#include absent.stan", "was not found"),
        ("#include", "needs the name"),
        ("real 3;", "part.stan:1:6"),
        ("#include empty.stan\n" * 3000, "pass the limit"),
    ],
    ids=["cycle", "absent", "nameless", "syntax", "too many"],
)
def test_faults_in_includes(tmp_path, included, words):
    (tmp_path / "empty.stan").write_text("")
    (tmp_path / "part.stan").write_text(included)
    (tmp_path / "model.stan").write_text("data {\n#include part.stan\n}")
    with pytest.raises(LacewingError, match=words):
        check_file(tmp_path / "model.stan")
