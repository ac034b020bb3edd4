"""What may stand around a model: headings, prose, R's wrappers, and its data and initial values."""

import numpy as np
import pytest

import lacewing as lw

BODY = "for (i in 1:N) { y[i] ~ dnorm(mu, 1) }\n mu ~ dnorm(0, 1)"
MODEL, DATA = f"model {{ {BODY} }}\n", {"N": 2, "y": [1.0, 3.0]}
LIST = "list(N = 2, y = c(1, 3))\n"
WITHOUT_CONSTANTS = "model { y ~ dnorm(mu, 1); mu ~ dnorm(0, 1); new ~ dnorm(mu, 1) }\n"


def as_lists(data):
    return {name: values.tolist() for name, values in data.items()}


@pytest.mark.parametrize(
    "form",
    [
        "MODEL{@}",
        "Model 2: it's the one with a prior\n{@} That is all.",
        "{@}",
        "/* model { } */ model # {\n rats; {@}}",
        "fit <- function() {@}",
        "fit = function ()\n{@}\n<environment: 0x55d0>",
        "code <- nimble::nimbleCode({@})",
        'cat("\nmodel {@}", file = "m.txt", fill = TRUE)',
    ],
)
def test_the_model_is_found(form):
    model = lw.Model(form.replace("@", BODY), DATA)
    assert [quantity.name for quantity in model.program.quantities if quantity.unknown.any()] == ["mu"]
    assert not model.notices


@pytest.mark.parametrize("bound", ["%_% T(0L, )", ";T(0, )", "\n    T(0, )", "%_% \n T(0, Inf)"])
def test_bounds_as_r_lets_them_be_written(bound):
    text = f"function () \n{{\n    x ~ dnorm(0, 1e-04) {bound}\n    z = x * 2L\n}}"
    with pytest.raises(lw.LacewingError, match="x is -1"):
        lw.Model(text, {"x": -1})


@pytest.mark.parametrize(
    ("rest", "sets"),
    [
        (f"Data\n{LIST}Initial values\n# chain 1\nlist(mu = 0)\nlist(mu = 1, y = c(NA, NA))", 2),
        (f"list(mu = 0)\n{LIST}list(mu = 1)", 2),
        (f"Data and initial values\n{LIST}The model fits these data well.\nlist(mu = 0)", 1),
        ("list(N = 2)\ny[]  # heights\n1\n3\nEND\nInits\nmu[]\n5\nEND", 1),
        (f"data <- {LIST}inits <- list(mu = rnorm(1))", 0),
        ('inits{\n"mu" <- 1\n".RNG.name" <- "base::Super-Duper"\n}\ndata{\nN <- 2,\ny <- c(1, 3)\n}', 1),
        (f"data{{\n{LIST}}}\ninits{{ list(mu = 1) }}", 1),
    ],
)
def test_data_are_read_and_inits_are_not_data(rest, sets):
    model = lw.Model(MODEL + rest)
    assert as_lists(model.data) == DATA
    assert len(model._enclosed.inits) == sets


@pytest.mark.parametrize(
    ("rest", "given", "data"),
    [
        ("list(y = 1)", None, {"y": 1}),
        ("list(y = 1)\nlist(mu = 0, new = 0)", None, {"y": 1}),
        ("list(mu = 0, new = 0)", {"y": 1}, {"y": 1}),
        ("Data:\nlist(y = 1, mu = 2)", None, {"y": 1, "mu": 2}),
        ("No inits are needed.\nData\nlist(y = 1)", None, {"y": 1}),
        ("Inits\nlist(mu = 0)\nObserved data\nlist(y = 1)", None, {"y": 1}),
        ("Inits\n# missing data\nlist(y = 1)", None, {}),
    ],
)
def test_lists_of_random_nodes_alone(rest, given, data):
    model = lw.Model(WITHOUT_CONSTANTS + rest, given)
    assert as_lists(model.data) == data
    assert as_lists(model.with_data(dict(model.data)).data) == data  # as when a saved fit is opened


@pytest.mark.parametrize(("rest", "given"), [("list(y = 1, mu = 0)", None), ("list(new = 0)", {"y": 1})])
def test_a_list_that_could_be_either_is_refused(rest, given):
    with pytest.raises(lw.LacewingError, match=r"(?s):2:1: .*could hold data or initial values.*Write Data or Inits"):
        lw.Model(WITHOUT_CONSTANTS + rest, given)


@pytest.mark.parametrize(
    ("rest", "first_row"),
    [
        ("list(A = structure(.Data = c(1, 2, 3, 4), .Dim = c(2, 2)))", [1, 2]),
        ('data{ "A" <- structure(c(1, 2, 3, 4), .Dim = c(2, 2)) }', [1, 3]),
        ("data{ list(A = structure(c(1, 2, 3, 4), .Dim = c(2, 2))) }", [1, 2]),
        ("data{ #Rdata#\n list(A = structure(c(1, 2, 3, 4), .Dim = c(2, 2))) }", [1, 3]),
        ("data{ #BUGSdata#\n A <- structure(c(1, 2, 3, 4), .Dim = c(2, 2)) }", [1, 2]),
    ],
)
def test_the_order_that_fills_an_array(rest, first_row):
    assert lw.Model(f"model {{ x <- A[1, 2] }}\n{rest}").data["A"][0].tolist() == first_row


def test_a_data_block_with_relations_is_jags_wherever_it_stands():
    model = lw.Model(MODEL + "data { N <- length(y) }", {"y": [1, 3]})
    assert list(model.data) == ["y"] and not model.notices


def test_given_data_take_the_place_of_the_files():
    model = lw.Model(MODEL + LIST, {"y": [5, 6]})
    assert as_lists(model.data) == {"N": 2, "y": [5, 6]}
    assert model.notices == ["In <model>, the data that were given take the place of y."]


def test_a_script_gives_its_model_and_no_data():
    script = f"library(nimble)\ncode <- nimbleCode({{ {BODY} }})\ndata <- {LIST}data$y <- log(data$y)"
    model = lw.Model(script, {"N": 3})
    assert list(model.data) == ["N"] and "R code around it is not run" in model.notices[0]


def test_the_files_monitors_and_inits_are_used(tmp_path):
    text = "model { m ~ dunif(0, 9); s <- 2 * m; t <- 3 * m; y ~ dnorm(m, 1) #monitor# s, dic\n}\nmonitor{ t }\n"
    fit = lw.fit(text + "data{ y <- 1 }\ninits{ m <- 4 }\ninits{ m <- -1 }", draws=20, seed=1, cores=1)
    assert list(fit.summary().index) == ["s", "t"]
    assert [{k: v.item() for k, v in start.items()} for start in fit.run.state["job"]["starts"]] == [
        {"m": 4},
        {},
        {},
        {},
    ]
    assert "Set 2 of the file's initial values is not used" in fit.run.notices[0]
    fit.save(tmp_path / "fit.nc")
    assert np.isfinite(lw.load(tmp_path / "fit.nc").extend(10, cores=1)["s"]).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model { for (i in 1:2) { x[i] <- 1 }}\n  y ~ dnorm(0, 1)\n}", ":2:3: this relation stands outside"),
        ("model { x ~ dnorm(0, 1) }\nlog(z[1]) <- x }", ":2:1: this relation stands outside"),
        (MODEL + MODEL, ":3:1: this is a second model, after the one on line 1"),
        (MODEL + "N y\n2 1\nEND", ":5:3: the table that ends here has no headings"),
        (MODEL + "y[]\n1\n2", "has no END"),
        (MODEL + "list(N = 2, y = c(1, system('ls')))", r":3:22: system\(\) cannot be used"),
        (MODEL + "list(N = 2, y = c(1, 3)", r":3:5: This '\(' is never closed"),
        (MODEL + "/* list(N = 2)", "This comment is never closed"),
        (MODEL + "list(a = 1) " * 1001, "limit of 1,000 lists"),
        ("list(N = 2)\n", "there is no model here"),
        ("{" + "for (i in 1:1) " * 5000 + "x ~ dnorm(0, 1) }", "nested more than 100"),
        ("{ x <- (y)" + "[1]" * 5000 + "}", "nested more than 100"),
        ("rats.odc", "compound document"),
    ],
    ids=lambda value: value[:30],
)
def test_faults(text, message):
    with pytest.raises(lw.LacewingError, match=message):
        lw.Model(text)


def test_an_array_with_the_name_of_a_stan_type_is_bugs():
    assert lw.Model("model { for (i in 1:2) { int[i, 1] ~ dnorm(0, 1) } }").dimension == 2
