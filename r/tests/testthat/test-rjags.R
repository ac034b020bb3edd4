set.seed(1)
model <- jags.model(textConnection(MODEL), DATA, n.chains = 2, n.adapt = 100, quiet = TRUE)

test_that("coda.samples keeps so many draws, sorted by name and by columns", {
  update(model, 50)
  chains <- coda.samples(model, SAVED, 2003, thin = 4)
  expect_identical(varnames(chains), c(B_LABELS, "g[2]", "g[3]", "mu", "one"))
  expect_equal(c(nchain(chains), mcpar(chains[[1]])), c(2, 154, 2150, 4))
  expect_near(summary(chains)$statistics["mu", 1:2], c(1.6, sqrt(0.2)), 0.06)
  expect_false(identical(c(chains[[1]]), c(coda.samples(model, SAVED, 2003, thin = 4)[[1]])))
})

test_that("jags.samples keeps the shapes of arrays", {
  found <- jags.samples(model, c(SAVED, "B[2,2:3]"), 50)
  expect_identical(dim(found$B), c(2L, 3L, iteration = 50L, chain = 2L))
  expect_near(summary(found$B, mean)$stat, B_MEANS, 0.1)
  expect_near(summary(found$g, mean)$stat, c(NA, 5, 4), 0.1)
  expect_near(summary(found$`B[2,2:3]`, mean)$stat, c(22, 23), 0.1)
  expect_identical(c(as.mcmc.list(found$B)[[2]][, "B[2,1]"]), unclass(found$B)[2, 1, , 2])
  expect_near(matrix(jags.samples(model, SAVED, 50, type = "mean")$B[, , 2], 2), B_MEANS, 0.1)
})

test_that("dic.samples has a term for each observation", {
  dic <- dic.samples(model, 5000)
  expect_named(dic$penalty, c("y[1]", "y[2]", "y[4]", "y[5]"))
  expect_near(sum(dic$penalty), 4 * 0.2, 0.1)
  expect_output(print(dic - dic), "difference")
})

test_that("the state holds only unknowns, and can start another model", {
  state <- coef(model, 2)
  expect_identical(is.na(state$y), !is.na(DATA$y))
  expect_s3_class(jags.model(FILE, DATA, state), "jags")
  expect_true("mu" %in% unlist(list.samplers(model)))
})

test_that("set.seed or .RNG.seed fixes the draws, also of a model that was saved", {
  draws <- function(seed, inits = NULL, keep = identity) {
    set.seed(seed)
    coda.samples(keep(jags.model(FILE, DATA, inits, quiet = TRUE)), SAVED, 10)
  }
  expect_identical(draws(1), draws(1, keep = function(model) unserialize(serialize(model, NULL))))
  expect_false(identical(draws(1), draws(2)))
  inits <- list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 7)
  expect_identical(draws(1, inits), draws(2, inits))
})

test_that("data arrive as R holds them", {
  text <- "model { x ~ dnorm(0, 1); a <- A[2, 1, 3]; f <- F[1]; l <- L[2, 1]; d <- D[2, 2]
    s <- S[1]; I[2] ~ dpois(3) }"
  data <- list(
    A = array(1:24, 2:4), F = factor(c("b", "a")), L = matrix(c(FALSE, TRUE, FALSE, FALSE), 2),
    D = data.frame(u = 1:2, v = c(0.5, 0.25)), S = 7, I = c(1L, NA), unused = letters, nothing = NULL
  )
  chain <- coda.samples(jags.model(text, data, quiet = TRUE), c("a", "f", "l", "d", "s", "I"), 100)[[1]]
  expect_equal(chain[1, c("a", "f", "l", "d", "s", "I[1]")], c(a = 14, f = 2, l = 1, d = 0.25, s = 7, `I[1]` = 1))
  expect_gt(sd(chain[, "I[2]"]), 1)
  y <- DATA$y
  expect_identical(jags.model(FILE)$data(), DATA)
  expect_error(jags.model(FILE, list(y = c("1", "2"))), "an R character", class = "lacewing_error")
  expect_error(jags.model(FILE, list(y = 1, y = 2)), "different values")
})

test_that("inits are used in each of their forms", {
  text <- "model { x ~ dnorm(0, 0.01); y ~ dnorm(x * x, 1) }"
  signs <- function(inits) {
    model <- jags.model(text, list(y = 100), inits, n.chains = 2, quiet = TRUE)
    sign(unlist(suppressWarnings(suppressMessages(coda.samples(model, "x", 1)))))
  }
  expect_equal(signs(list(x = -10)), c(-1, -1))
  expect_equal(signs(function() list(x = 10)), c(1, 1))
  expect_equal(signs(function(chain) list(x = c(-10, 10)[chain])), c(-1, 1))
  expect_equal(signs(list(list(x = 10), list(x = -10))), c(1, -1))
})

test_that("faults are errors with their line, and a failed verdict is a warning", {
  error <- expect_error(jags.model("model {\n x ~ dnorm(0, 1)\n y ~ dnrom(x, 1)\n}"), "dnorm", class = "lacewing_error")
  expect_equal(error$line, 3)
  expect_error(coda.samples(model, "mu", 3, thin = 4), "keep none")
  expect_message(coda.samples(model, c(SAVED, "sigma"), 10), "sigma is not recorded")
  text <- "model { x ~ dnorm(0, 0.01); y ~ dnorm(x * x, 1) }"
  apart <- jags.model(text, list(y = 100), list(list(x = 10), list(x = -10)), 2)
  expect_warning(suppressMessages(coda.samples(apart, "x", 10)), "separate modes", class = "lacewing_not_converged")
})
