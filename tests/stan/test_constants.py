"""Where the constants of `~` and `_lupdf` matter, the density is Stan's. The numbers are Stan Math's."""

from itertools import product

import numpy as np
import pytest
from posteriors import assert_mean
from scipy import stats
from stan.running import model

from lacewing.languages.stan.signatures.distributions import DISTRIBUTIONS

DECLARATIONS = """
    vector[2] y = [0.35, 0.8]'; vector[2] p = [0.3, 0.7]'; vector[2] v = [1.4, 2.3]'; vector[3] u = [0.2, 0.5, 0.3]';
    real a = 1.7; real b = 2.6; real c = 0.3; real nu = 4.5;
    array[2] int n = {2, 5}; array[2] int flips = {0, 1}; array[2] int kinds = {1, 2}; array[3] int tally = {3, 0, 4};
    matrix[2, 2] S = [[2, 0.5], [0.5, 1]]; matrix[2, 2] W = [[1.2, -0.3], [-0.3, 0.7]];
    matrix[3, 3] R = [[1, 0.4, 0.1], [0.4, 1, -0.2], [0.1, -0.2, 1]];
    matrix[2, 2] LS = cholesky_decompose(S); matrix[2, 2] LW = cholesky_decompose(W);
    matrix[3, 3] LR = cholesky_decompose(R);"""
INTEGERS = ("n", "flips", "kinds", "tally", "2", "5", "7", "9")

# By arguments: the distributions that take them.
CALLS = {
    "y": "std_normal",
    "y a": "chi_square inv_chi_square exponential rayleigh",
    "y a b": """normal cauchy double_exponential logistic gumbel lognormal scaled_inv_chi_square gamma inv_gamma weibull
        frechet loglogistic beta von_mises""",
    "y c b": "beta_proportion pareto uniform",
    "y a b c": "skew_normal exp_mod_normal student_t skew_double_exponential",
    "y c a b": "pareto_type_2",
    "y a c c b": "wiener",
    "flips c": "bernoulli bernoulli_logit",
    "n a": "poisson poisson_log yule_simon",
    "n a b": "neg_binomial neg_binomial_2 neg_binomial_2_log",
    "n 7 c": "binomial binomial_logit",
    "n 7 a b": "beta_binomial",
    "n a b c": "beta_neg_binomial",
    "n 2 7": "discrete_range",
    "2 5 7 9": "hypergeometric",
    "kinds u": "categorical categorical_logit",
    "kinds y v": "ordered_logistic ordered_probit",
    "tally u": "multinomial multinomial_logit dirichlet_multinomial",
    "y W a p b": "normal_id_glm",
    "flips W a p": "bernoulli_logit_glm poisson_log_glm",
    "n 7 W a p": "binomial_logit_glm",
    "n W a p b": "neg_binomial_2_log_glm",
    "kinds W p S": "categorical_logit_glm",
    "kinds W p v": "ordered_logistic_glm",
    "p v": "dirichlet",
    "y v S": "multi_normal multi_normal_prec",
    "y v LS": "multi_normal_cholesky",
    "y nu v S": "multi_student_t",
    "y nu v LS": "multi_student_t_cholesky",
    "W S v": "multi_gp",
    "W LS v": "multi_gp_cholesky",
    "R a": "lkj_corr",
    "LR a": "lkj_corr_cholesky",
    "S y v a": "lkj_cov",
    "W nu S": "wishart inv_wishart",
    "LW nu LS": "wishart_cholesky inv_wishart_cholesky",
    "W LS LW S W y S": "gaussian_dlm_obs",
}
ARGUMENTS = {name: arguments.split() for arguments, names in CALLS.items() for name in names.split()}


def every_way(name):
    """A program whose density, at 0, is a weighted sum over each choice of the arguments that are parameters."""
    choices = [[given] if given in INTEGERS else [given, f"{given} + t"] for given in ARGUMENTS[name]]
    ways = list(product(*choices))
    suffix = "lupmf" if DISTRIBUTIONS[name].discrete else "lupdf"
    calls = [f"{name}_{suffix}({y} | {', '.join(rest)})" for y, *rest in ways[:: 1 + len(ways) // 32 * 10]]
    terms = "".join(f"kept += {np.sqrt(k + 1):.3f} * {call};" for k, call in enumerate(calls))
    return f"""transformed data {{ {DECLARATIONS} }} parameters {{ real t; }}
        model {{ real kept = 0; {terms} target += kept; }}"""


SUMS = dict(
    entry.split("=")
    for entry in """
    std_normal=-0.5390875 chi_square=-5.9140169 exponential=-6.4373003 inv_chi_square=-0.2958871 rayleigh=-12.6758298
    beta=-4.1259976 beta_proportion=-17.8922476 cauchy=-21.9941091 double_exponential=-29.8534115 frechet=-476.3166985
    gamma=-8.7394262 gumbel=-50.7230819 inv_gamma=-52.9750011 logistic=-60.5195458 loglogistic=-46.7912069
    lognormal=-44.5519732 normal=-19.58876 pareto=-3.0111799 scaled_inv_chi_square=-290.5277306 uniform=-21.7705787
    von_mises=11.412577 weibull=-47.6355744 exp_mod_normal=-129.5908689 pareto_type_2=-26.1387814
    skew_double_exponential=-170.2353244 skew_normal=-63.2824423 student_t=-358.1539121 bernoulli=-2.2067559
    bernoulli_logit=-1.9919166 poisson=0.4445584 poisson_log=1.3462768 yule_simon=-12.3471171 neg_binomial=-43.7614023
    neg_binomial_2=-38.0492628 neg_binomial_2_log=-47.0544768 beta_neg_binomial=-55.9096477 binomial=-15.4472914
    binomial_logit=-13.9434164 beta_binomial=-51.5290315 discrete_range=0 categorical=-3.2558553
    categorical_logit=-3.0820422 ordered_logistic=-10.6048518 ordered_probit=-10.6431212 hypergeometric=0
    multinomial=-13.6369058 multinomial_logit=-11.7062478 dirichlet_multinomial=-5.6337334
    bernoulli_logit_glm=-32.3173483 binomial_logit_glm=-233.8739379 poisson_log_glm=-190.1797683
    neg_binomial_2_log_glm=-290.2152239 categorical_logit_glm=-6.9753905 ordered_logistic_glm=-34.0752505
    normal_id_glm=-3.6189941 multi_normal=-20.0434925 multi_normal_prec=-43.7127646 multi_normal_cholesky=-20.0434925
    multi_student_t=-82.3982402 multi_student_t_cholesky=-82.3982402 multi_gp=-19.983981 multi_gp_cholesky=-19.983981
    gaussian_dlm_obs=-16.910128 dirichlet=-0.106947 lkj_corr=-3.819922 lkj_corr_cholesky=-4.2685333 lkj_cov=-129.6966851
    wishart=-65.0557581 inv_wishart=-39.6804345 wishart_cholesky=-57.6554031 inv_wishart_cholesky=-16.2082622
    wiener=-22.8538019
    """.split()  # noqa: SIM905
)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_each_distribution_drops_what_stan_drops(name):
    assert model(every_way(name)).log_density([0.0])[0] == pytest.approx(float(SUMS[name]), abs=1e-6)


PROGRAM = """
    functions {{
      real plain_lpdf(real y, real m, real s) {{ return normal_lupdf(y | m, s); }}
      real local_lpdf(real y, real m) {{ real s = 3; return normal_lupdf(y | m, s); }}
      real either_lpdf(real y, real m) {{ if (m > 0) return cauchy_lupdf(y | m, 2); return normal_lupdf(y | m, 3); }}
      real repeated_lpdf(real y, real m, int k) {{
        return k ? normal_lupdf(y | m, 3) + repeated_lupdf(y | m, k - 1) : 0;
      }}
      real part_lpdf(array[] real y, int from, int to, real m, real s) {{ return normal_lupdf(y | m, s); }}
      real pair_lpdf(real y, tuple(real, real) both) {{ return normal_lupdf(y | both.1, both.2); }}
      real same(real x) {{ return x; }}
      real first(real x, real other) {{ return x; }}
      void add_lp(real y, real m, real s) {{ y ~ normal(m, s); }}
    }}
    transformed data {{ real y = 0.4; array[2] real s = {{2, 3}}; }}
    parameters {{ real m; real<lower=0> tau; }}
    model {{ {} }}"""
POINTS = ([-0.7, 0.3], [0.6, -0.2], [1.8, 0.5])
MODELS = """
    if (m > 0) y ~ normal(m, 2); else y ~ cauchy(m, 3);
    if (m > 0) 3 ~ poisson(2); y ~ normal(m, 2);
    real three = 3; if (m > 0) y ~ normal(m, three);
    int k = 1 + (m > 0); y ~ normal(m, s[k]);
    int k = 1; if (m > 0) k = 2; for (i in 1:k) y ~ normal(m, 3);
    for (i in 1:3) { y ~ normal(m, 3); if (m < i - 1) break; }
    for (i in 1:3) { if (m < i - 1) continue; y ~ normal(m, 3); }
    real x = m; while (x > 0) { y ~ normal(m, 3); x -= 1; }
    if (m > 0) for (each in s) y ~ normal(m, each);
    if (m > 0) y ~ normal(m, m > 1 ? 2 : 3.0);
    if (m > 0) y ~ normal(m, y > 1 ? 2 : 3.0);
    if (m > 0) y ~ normal(m, 2 + step(m - 1));
    if (m > 0) { y ~ normal(m, same(3)); y ~ normal(m, first(2, m)); }
    if (m > 0) y ~ normal(m, 3) T[0, ];
    target += m > 0 ? normal_lupdf(y | m, 2) : normal_lpdf(y | m, 2);
    target += tau * normal_lupdf(y | m, 2);
    target += log_sum_exp(normal_lupdf(y | m, 2), student_t_lupdf(y | 3, m, tau));
    target += log_mix(0.3, plain_lupdf(y | m, 3), plain_lpdf(y | m, 2));
    target += log_mix(0.3, plain_lupdf(y | m, 3), plain_lupdf(y | m, tau));
    if (m > 0) y ~ local(m); else y ~ local(1);
    y ~ either(m);
    if (m > 0) y ~ repeated(m, 2);
    if (m > 0) y ~ pair((m, 3.0));
    if (m > 0) target += reduce_sum(part_lupdf, s, 1, m, 3);
    if (m > 0) add_lp(y, m, 3);
    m ~ normal(0, tau); y ~ normal(m, 3); target += 0.1 * square(target());
    m ~ uniform(-2, 3); target += tau * target();
""".strip().split("\n    ")
DIFFERENCES = np.array(
    """
    -0.3788569 0.46 -0.35375 0.46 -1.6008345 0.5933333 -0.3509722 0.5933333 -0.4372222 0.4866667 -0.4372222 0.3777778
    -0.5022222 0.4844444 -0.5022222 0.4844444 -0.5072222 0.3533333 -1.6008345 0.8626873 -0.5022222 0.5933333 -1.1981472
    0.190646 -1.2003694 0.3533333 0.0437821 0.367883 1.2583357 0.46 -0.2999275 0.3001569 -0.0303534 0.0885498 -0.4099507
    0.5529583 0.0483558 0.007767 -1.6008345 0.5933333 -0.4427281 0.3111742 -0.5044444 0.4866667 -0.5022222 0.5933333
    -0.9288889 1.0466667 -0.5022222 0.5933333 -0.0658065 -0.3917517 -1.0687038 1.6881068
    """.split(),  # noqa: SIM905
    float,
).reshape(-1, 2)


@pytest.mark.parametrize(("block", "expected"), list(zip(MODELS, DIFFERENCES, strict=True)))
def test_the_density_is_stans_up_to_a_constant(block, expected):
    program = model(PROGRAM.format(block))
    assert np.diff([program.log_density(point)[0] for point in POINTS]) == pytest.approx(expected, abs=1e-6)


def test_target_starts_from_the_jacobian_of_every_type():
    text = """parameters {{ simplex[3] p; array[2] ordered[2] o; real<multiplier=3> a;
        vector<lower=a, upper=a + 2>[2] v; }}
        model {{ {} }}"""
    point = np.linspace(-1, 1, 9)
    once, twice = (model(text.format(block)).log_density(point) for block in ("", "target += target();"))
    assert twice[0] == pytest.approx(2 * once[0]) and twice[1] == pytest.approx(2 * once[1])


def test_target_holds_only_stans_jacobian():
    """Neither centring nor a bound from the prior may add to what is doubled."""
    fit = model("""parameters { real tau; real x; }
        model { tau ~ gamma(3, 2); x ~ normal(0, tau); target += target(); }""").sample(seed=1)
    assert_mean(fit["tau"], 4 / 4)


@pytest.mark.parametrize(
    "choice",
    [
        "if (z) 0.4 ~ normal(m, 1); else 0.4 ~ normal(m, 4);",
        "0.4 ~ normal(m, 4 - 3 * z);",
        "target += z * normal_lupdf(0.4 | m, 1) + (1 - z) * normal_lupdf(0.4 | m, 4);",
        "vector[2] logs = [normal_lupdf(0.4 | m, 4), normal_lupdf(0.4 | m, 1)]'; target += logs[z + 1];",
    ],
)
def test_terms_that_an_integer_parameter_decides_stay(choice):
    text = f"parameters {{ int<lower=0, upper=1> z; real m; }} model {{ z ~ bernoulli(0.2); {choice} }}"
    expected = np.log(stats.norm.pdf(0.4, 1.0, [1, 4]) @ [0.2, 0.8])
    assert model(text).log_density([1.0])[0] == pytest.approx(expected)


@pytest.mark.parametrize(("loop", "y"), [("", "y"), ("for (i in 1:2)", "y[i]")])
def test_a_missing_outcome_keeps_its_constants(loop, y):
    text = f"""data {{ vector[2] y; }} parameters {{ real m; }}
        model {{ {loop} if (m > 0) {y} ~ normal(m, 1); else {y} ~ normal(m, 4); target += -y[2]; }}"""
    for m, sd in ((1.0, 1), (-1.0, 4)):
        expected = -0.5 * ((0.4 - m) / sd) ** 2 + stats.norm.logpdf(0.7, m, sd) - 0.7
        assert model(text, y=[0.4, None]).log_density([m, 0.7])[0] == pytest.approx(expected)
