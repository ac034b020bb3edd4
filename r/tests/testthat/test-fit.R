test_that("fit_model runs Stan, and other packages take its result", {
  text <- "data { int N; matrix[N, 2] X; array[2] vector[N] y; } parameters { vector[2] b; }
    model { b ~ std_normal(); y[2] ~ normal(X * b, 1); }"
  data <- list(N = 3L, X = cbind(c(1, 1, 0), c(0, 0, 1)), y = list(rep(0, 3), c(1, 2, -4)))
  fit <- fit_model(text, data, seed = 1, progress = FALSE)
  expect_true(fit$converged)
  expect_near(summary(fit)$mean, c(1, -2), 0.06)
  expect_equal(summary(unserialize(serialize(fit, NULL)))["b[2]", "sd"], sd(as.matrix(fit)[, "b[2]"]))
  expect_identical(varnames(as.mcmc.list(fit)), c("b[1]", "b[2]"))
  expect_output(print(fit), "4 chains of 1,000 draws, seed 1")
  skip_if_not_installed("bayesplot")
  expect_identical(dim(posterior::as_draws_rvars(fit)$b), 2L)
  expect_equal(bayesplot::mcmc_intervals_data(fit)$m, summary(fit)$q50)
})

test_that("options reach the engine", {
  saved <- c("mu", "B[1,]")
  fit <- fit_model(FILE, DATA, monitor = saved, sampler = c(mu = "slice"), chains = 2, draws = 2000, seed = 1)
  expect_identical(dim(as.array(fit)), c(2000L, 2L, 4L))
  expect_match(fit$plan, "slice")
})

test_that("progress shows, and an interrupt keeps the draws or ends the call", {
  skip_on_os("windows")
  interrupt_in_sampling <- function(condition) {
    if (grepl("sampling: [1-9]", conditionMessage(condition))) tools::pskill(Sys.getpid(), tools::SIGINT)
    invokeRestart("muffleMessage")
  }
  endless <- function(call) {
    tryCatch(withCallingHandlers(call, message = interrupt_in_sampling), interrupt = function(condition) "interrupted")
  }
  fit <- endless(fit_model(FILE, DATA, monitor = "mu", draws = 1e5, thin = 1000, min_ess = 10, max_time = 60))
  expect_true(fit$interrupted)
  expect_near(mean(as.array(fit)), 1.6, 0.2)
  model <- jags.model(FILE, DATA, thin = 1000, max_time = 60)
  expect_identical(endless(coda.samples(model, "mu", 1e6)), "interrupted")
})

test_that("a missing Python is explained", {
  expect_error(install_lacewing(tempdir(), python = "no-such-python"), "python.org", class = "lacewing_error")
  expect_error(start_python(""), "install_lacewing")
  expect_error(start_python("no-such-python"), "LACEWING_PYTHON is no-such-python")
})
