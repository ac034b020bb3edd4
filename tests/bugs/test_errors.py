"""A fault names its line and its element."""

import pytest
from click.testing import CliRunner

import lacewing as lw
from lacewing.cli import app

FAULTS = [
    ("x ~ dnorm(0 1)", {}, "expected"),
    ("if (x > 0) { y <- 1 }", {}, "the test of an if must follow from the data alone, and x is not data"),
    ("x ~ dnorm(mu, 1)", {"mu0": 1}, "mu is neither in the data nor defined.*Did you mean mu0"),
    ("x ~ dnrom(0, 1)", {}, "no distribution called dnrom.*Did you mean dnorm"),
    ("x ~ dnorm(0)", {}, r"dnorm takes 2 parameters.*dnorm\(mean, precision\)"),
    ("x <- dnorm(0, 1)", {}, "write ~ in place of <-"),
    ("x ~ exp(1)", {}, "write <- in place of ~"),
    ("x <- svd(1)", {}, "does not have the function svd"),
    ("x ~ dCRP(1, 5)", {}, "does not have the distribution dCRP"),
    ("for (i in 1:3) { y[i] ~ dnorm(0, 1) }", {"y": [1, 2]}, r"in y\[3\], the index is 3, but it must be from 1 to 2"),
    ("x <- v[g[2]]", {"v": [1, 2], "g": [1, 1.5]}, r"in v\[g\[2\]\], the index is 1.5.*whole number"),
    ("x <- A[1]", {"A": [[1, 2], [3, 4]]}, "A has 2 dimensions"),
    ("z ~ dbern(0.5); y ~ dnorm(m[z], 1)", {"y": 1, "m": [1, 2]}, "the index z can be 0.*add 1"),
    ("z ~ dcat(c(1, 1, 1)); y ~ dnorm(m[z], 1)", {"y": 1, "m": [1, 2]}, "the index z can be 3"),
    ("z ~ dbin(0.5, 3); k <- 2 * z + 1; y ~ dnorm(m[k], 1)", {"y": 1, "m": [1, 2, 3]}, "index.* can be 5"),
    ("z ~ dcat(c(1, 1, 1)); m[1] <- 0; m[3] <- 1; y ~ dnorm(m[z], 1)", {"y": 1}, r"m\[2\]"),
    ("r ~ dexp(1); for (i in 1:2) { y[i] ~ dpois(r) }", {"y": [1, -2]}, r"y\[2\] is -2.*whole numbers from 0 up"),
    ("r ~ dexp(1); y ~ dpois(r)", {"y": 1.5}, "y is 1.5"),
    ("r ~ dexp(1); y ~ dlnorm(r, 1)", {"y": 0}, "y is 0"),
    ("m ~ dnorm(0, 1); y ~ dnorm(m, 1) T(0, )", {"y": -1}, "y is -1"),
    ("x ~ dnorm(0, -1); y ~ dnorm(x, 1)", {"y": 1}, "x .*positive"),
    ("x ~ dnorm(0, -1)", {}, "x .*positive"),
    ("x ~ dunif(3, 1)", {}, "x .*lower"),
    ("p ~ dunif(0, 1); y ~ dbin(10, p)", {"y": 1}, "y "),
    ("z ~ dbern(0); y ~ dbern(z * 0.5)", {"y": 1}, "[yz] is"),
    ("p ~ ddirch(c(1, 1)); y ~ dmulti(p, 5)", {"y": [1, 2]}, r"y\[1\] on add up to 3"),
    ("t ~ dexp(1); k ~ dinterval(t, 2)", {"t": 1, "k": 1}, "k needs a value above 2"),
    ("t ~ dexp(1); k ~ dinterval(t, 2)", {"k": 2}, "k is 2"),
    ("x <- 1; x <- 2", {}, "x is defined more than once"),
    ("for (i in 1:2) { x ~ dnorm(0, 1) }", {}, "x is defined more than once.*every counter"),
    ("x ~ dnorm(0, 1); y <- x", {"y": 1}, "y is given in the data"),
    ("x ~ dnorm(0, 1); y <- x; y ~ dnorm(0, 1)", {}, "y has a distribution, but is also defined"),
    ("x[1] <- 1; x[3] <- 1; y <- sum(x)", {}, r"x\[2\] is used here, but is never defined"),
    ("b ~ dnorm(0, 1); y ~ dnorm(b * x[2], 1)", {"y": 1, "x": [1, None]}, r"x\[2\] is missing"),
    ("a <- b; b <- a", {}, "depends on itself"),
    ("for (i in 1:2) { x[i] ~ dnorm(x[3 - i], 1) }", {}, r"x\[1\] depends on itself, through x\[2\]"),
    ("n ~ dpois(1); for (i in 1:n) { x[i] <- 1 }", {}, "must follow from the data alone"),
    ("x[1:3] ~ dnorm(0, 1)", {}, "dnorm gives a single number"),
    ("y ~ dnorm(v, 1)", {"v": [1, 2]}, "the mean of dnorm must be a single number"),
    ("x[1:3] <- v", {"v": [1, 2]}, "do not match"),
    ("x ~ dmnorm(v, M)", {"v": [1, 2, 3], "M": [[1, 0], [0, 1]]}, "do not match"),
    ("for (i in 1:1e12) { x[i] <- 1 }", {}, "the limit is"),
    ("for (i in 1:1e5) { for (j in 1:1e5) { x[i, j] <- 1 } }", {}, "the limit is"),
    ("x ~ dnorm(year, 1)", {"Details": ["year", 1851]}, "year is neither.*names include Details"),
    ("r ~ dgamma(1, 1); y ~ dpois(r)", {"y": float("inf")}, "y is inf, but its .* gives whole numbers"),
    ("x[1e12] <- 1", {}, "the limit is"),
    ("x <- " + "(" * 10_000 + "1" + ")" * 10_000, {}, "nested"),
]


@pytest.mark.parametrize(("body", "data", "message"), FAULTS, ids=[body[:50] for body, _, _ in FAULTS])
def test_faults(body, data, message):
    with pytest.raises(lw.LacewingError, match=f"(?s)^<model>:2:.*{message}"):
        lw.Model(f"model {{\n{body}\n}}", data).check()


def test_the_command_shows_the_place_and_exits_with_1(tmp_path):
    (tmp_path / "m.bug").write_text("model {\n  p ~ dbeta(1, 1)\n  for (i in 1:2) { y[i] ~ dbin(p, 8) }\n}")
    (tmp_path / "d.csv").write_text("y\n3\n9\n")
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "m.bug"), "--data", str(tmp_path / "d.csv")])
    assert result.exit_code == 1
    assert result.stderr.splitlines() == [
        f"{tmp_path / 'm.bug'}:3:20: y[2] is 9, but its binomial distribution gives whole numbers from 0 to 8",
        "      for (i in 1:2) { y[i] ~ dbin(p, 8) }",
        "                       ^",
        "Check the data, and the order of the parameters.",
    ]
