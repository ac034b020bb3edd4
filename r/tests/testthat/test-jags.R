set.seed(1)
fit <- jags(DATA, NULL, SAVED, FILE, n.chains = 3, n.iter = 2003, n.burnin = 1000, n.thin = 2, verbose = FALSE)

test_that("the members of jagsUI", {
  expect_identical(rownames(fit$summary), c("mu", "g[2]", "g[3]", B_LABELS, "one", "deviance"))
  shapes <- list(mu = NULL, g = c(1503L, 3L), B = c(1503L, 2L, 3L), one = NULL, deviance = NULL)
  expect_identical(lapply(fit$sims.list, dim), shapes)
  expect_near(fit$mean$B, B_MEANS, 0.02)
  expect_near(fit$q50$g, array(c(NA, 5, 4)), 0.02)
  expect_near(c(fit$q2.5$mu, fit$q97.5$mu), qnorm(c(0.025, 0.975), 1.6, sqrt(0.2)), 0.12)
  expect_equal(fit$sd$B, apply(fit$sims.list$B, 2:3, sd))
  expect_identical(fit$sims.list$B[502:1002, 1, 2], c(fit$samples[[2]][, "B[1,2]"]))
  expect_identical(fit$overlap0[c("mu", "one")], list(mu = FALSE, one = TRUE))
  expect_equal(c(fit$Rhat$g[3], fit$n.eff$g[3], fit$mcmc.info$n.samples), c(NA, 1, 1503))
  seen <- na.omit(DATA$y)
  expect_equal(fit$sims.list$deviance[9], -2 * sum(dnorm(seen, fit$sims.list$mu[9], log = TRUE)))
  expect_equal(fit$DIC, fit$mean$deviance + fit$pD)
  expect_output(print(fit, 2), "DIC is .*Converged")
})

test_that("the members of R2jags, and its defaults", {
  y <- DATA$y
  found <- jags(list("y"), NULL, SAVED, FILE, quiet = TRUE, pD = TRUE)
  bugs <- found$BUGSoutput
  expect_near(bugs$pD, 4 * 0.2, 0.15)
  expect_identical(dim(bugs$sims.array), c(1000L, 3L, 11L))
  expect_identical(colnames(bugs$sims.matrix), c(B_LABELS, "deviance", "g[2]", "g[3]", "mu", "one"))
  expect_identical(lapply(bugs$sims.list[c("g", "mu")], dim), list(g = c(3000L, 2L), mu = c(3000L, 1L)))
  expect_near(bugs$median$B, B_MEANS, 0.02)
  expect_identical(bugs$summary["mu", "mean"], c(bugs$mean$mu))
  expect_s3_class(as.mcmc(found), "mcmc.list")
  expect_equal(update(found, 30)$BUGSoutput$n.keep, 30)
  expect_equal(autojags(found, n.iter = 40)$BUGSoutput$n.keep, 40)
  attach.jags(found)
  expect_identical(get("mu", "bugs.sims"), bugs$sims.list$mu)
  detach.jags()
})

test_that("a call that suits both packages gives the draws that each would keep", {
  both <- jags(DATA, NULL, SAVED, FILE, n.chains = 2, n.iter = 4000)
  expect_equal(c(niter(both$samples), both$BUGSoutput$n.keep), c(4000, 1000))
})

test_that("a model may be a function", {
  model <- function() {
    x ~ dnorm(0, 1) %_% T(0, )
    y ~ dnorm(x, 1e-8)
  }
  expect_near(jags(list(y = 0), NULL, "x", model, quiet = TRUE)$mean$x, sqrt(2 / pi), 0.08)
})

test_that("the other ways to call", {
  y <- DATA$y
  basic <- jags.basic("y", NULL, SAVED, FILE, n.chains = 2, n.iter = 30, save.model = TRUE, verbose = FALSE)
  expect_identical(varnames(basic$samples), c(B_LABELS, "deviance", "g[2]", "g[3]", "mu", "one"))
  expect_equal(niter(update(basic, n.iter = 20)$samples), 20)
  expect_equal(update(fit, n.iter = 100)$mcmc.info$n.samples, 150)
  expect_equal(autojags("y", NULL, SAVED, FILE, n.chains = 2, n.thin = 10, verbose = FALSE)$mcmc.info$n.samples, 200)
  expect_equal(jags.parallel("y", NULL, SAVED, FILE, n.iter = 100)$BUGSoutput$n.sims, 100)
  seeded <- replicate(2, c(jags(DATA, NULL, SAVED, FILE, jags.seed = 5)$mean$mu, runif(1)))
  expect_identical(seeded[, 1] == seeded[, 2], c(TRUE, FALSE))
  expect_error(jags(DATA, NULL, SAVED, FILE, max_tme = 1), "max_time")
})

test_that("plots are drawn", {
  pdf(NULL)
  on.exit(dev.off())
  expect_silent({
    traceplot(fit, c("mu", "B[1:2,3]"))
    traceplot(fit$samples[, "mu"])
    densityplot(fit, "B")
    whiskerplot(fit, "B")
    plot(fit, "mu")
    plot(fit$BUGSoutput)
  })
  expect_equal(pp.check(fit, "one", "mu"), mean(fit$sims.list$mu > fit$sims.list$one))
  expect_error(traceplot(fit, "sigma"), "sigma was not saved")
})

test_that("posterior and bayesplot take the result", {
  skip_if_not_installed("bayesplot")
  expect_equal(as.numeric(posterior::summarise_draws(fit, "mean")$mean), unname(fit$summary[, "mean"]))
  expect_equal(bayesplot::mcmc_intervals_data(fit, "mu")$m, fit$q50$mu)
  expect_equal(bayesplot::mcmc_intervals_data(fit$samples, "mu")$m, fit$q50$mu)
})
