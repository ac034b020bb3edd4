# cmdstanr and brms against the stand-in whose folder is the argument. `.ci/stan-clients` runs this.
library(cmdstanr)
set_cmdstan_path(commandArgs(trailingOnly = TRUE))
near <- function(x, y, tolerance) stopifnot(all(abs(x - y) < tolerance))
said <- function(code) paste(capture.output(invisible(suppressWarnings(suppressMessages(code)))), collapse = "\n")

model <- cmdstan_model(write_stan_file("
  data { int n; vector[n] y; }
  parameters { real mu; matrix[2, 2] m; }
  model { y ~ normal(mu, 2); to_vector(m) ~ normal([1, 2, 3, 4]', 0.1); }
  generated quantities { real twice = 2 * mu; }
"))
data <- list(n = 4, y = c(1, 2, 3, 6))
fit <- model$sample(
  data, seed = 1, chains = 2, parallel_chains = 2, thin = 2, save_warmup = TRUE, metric = "dense_e", refresh = 0,
  init = list(list(mu = 1), list(mu = 2))
)
stopifnot(dim(fit$draws(inc_warmup = TRUE)) == c(1000, 2, 7), dim(fit$inv_metric()[[2]]) == 5)
near(fit$summary(c("mu", "m"))$mean, c(3, 1:4), 0.15)
stopifnot(grepl("no problems detected", said(fit$cmdstan_diagnose())), grepl("ESS_bulk", said(fit$cmdstan_summary())))
near(as.vector(model$generate_quantities(fit$draws(), data)$draws()), 2 * as.vector(fit$draws("mu")), 1e-5)
mode <- model$optimize(data, seed = 1, jacobian = TRUE)
near(mode$mle("mu"), 3, 0.01)
near(model$laplace(data, seed = 1, mode = mode)$summary("mu")$sd, 1, 0.1)
near(model$pathfinder(data, seed = 1)$summary("mu")$mean, 3, 0.15)
stopifnot(grepl("y is declared with size", said(model$sample(list(n = 4, y = 1:2), chains = 1))))
stopifnot(grepl("does not offer method=variational", said(model$variational(data))))

suppressPackageStartupMessages(library(brms))
sleep <- lme4::sleepstudy
fit <- brm(Reaction ~ Days + (Days | Subject), sleep, backend = "cmdstanr", seed = 1, cores = 2, refresh = 0)
print(summary(fit))
reference <- lme4::lmer(Reaction ~ Days + (Days | Subject), sleep)
near(fixef(fit)[, "Estimate"], lme4::fixef(reference), 0.2 * fixef(fit)[, "Est.Error"])
stopifnot(max(rhat(fit), na.rm = TRUE) < 1.02)
near(colMeans(posterior_predict(fit)), fitted(reference), 8)
near(suppressWarnings(loo(fit))$estimates["elpd_loo", "Estimate"], -861, 4)
near(conditional_effects(fit)$Days$estimate__[1], lme4::fixef(reference)[1], 2)
fewer <- update(fit, newdata = sleep[sleep$Days > 1, ], chains = 1, seed = 1, refresh = 0)
stopifnot(nobs(fewer) == 144, ndraws(fewer) == 1000)
cat("cmdstanr and brms run on the stand-in.\n")
