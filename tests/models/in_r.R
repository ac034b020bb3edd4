# Writes in_r.csv: what R's packages estimate for the cases of test_against_r.py. Run it in this folder.
suppressMessages({ library(MASS); library(nnet); library(mgcv); library(splines); library(survival); library(glmmTMB)
                   library(metafor); library(marginaleffects) })
data_of <- function(name) read.csv(paste0("data/", name, ".csv"), stringsAsFactors = TRUE)
penguins <- data_of("penguins"); salamanders <- data_of("salamanders"); rossi <- data_of("rossi"); heart <- data_of("heart")
strep <- read.csv("../../examples/streptomycin.csv", stringsAsFactors = TRUE)
bcg <- escalc("RR", tpos, tneg, cpos, cneg, data = data_of("bcg"))

rows <- NULL
keep <- function(case, part, estimate, se) rows <<- rbind(rows, data.frame(case, part, estimate, se, row.names = NULL))
coefficients_of <- function(case, fit) keep(case, "beta", coef(fit), sqrt(diag(vcov(fit)))[seq_along(coef(fit))])
marginal <- function(case, part, found) keep(case, part, found$estimate, found$std.error)
fitted_by <- function(case, fit, new) with(predict(fit, new, type = "response", se.fit = TRUE, unconditional = TRUE), keep(case, "expected", fit, se.fit))
tmb <- function(case, ...) {
  fit <- glmmTMB(...)
  found <- summary(fit)$coefficients
  keep(case, "beta", found$cond[, 1], found$cond[, 2])
  if (NROW(found$zi) > 1) keep(case, "beta.omega", -found$zi[, 1], found$zi[, 2])  # omega is the share that is not 0
  if (NROW(found$disp) > 1) keep(case, "beta.sigma", found$disp[, 1], found$disp[, 2])
  fit
}

for (link in c("logit", "probit", "cloglog")) coefficients_of(link, glm(arrest ~ fin + age + prio, binomial(link), rossi))
fit <- glm(arrest ~ fin * age + prio, binomial, rossi)
marginal("effects", "age", avg_slopes(fit, variables = "age"))
marginal("effects", "fin", avg_comparisons(fit, variables = "fin"))
marginal("effects", "age by fin", avg_slopes(fit, variables = "age", by = "fin"))
marginal("effects", "fin at age", avg_comparisons(fit, variables = "fin", by = "age",
                                                  newdata = datagrid(age = c(20, 30), grid_type = "counterfactual")))
marginal("effects", "age between", avg_comparisons(fit, variables = list(age = c(20, 30))))
coefficients_of("gamma", fit <- glm(mass ~ log(flipper) + species, Gamma("log"), penguins))
marginal("gamma", "flipper", avg_slopes(fit, variables = "flipper"))
marginal("gamma", "species", avg_comparisons(fit, variables = "species"))
coefficients_of("gaussian log", glm(mass ~ flipper + sex, gaussian("log"), penguins))
coefficients_of("lognormal", glm(log(mass) ~ flipper + sex, gaussian, penguins))
coefficients_of("splines", fit <- glm(mass ~ ns(flipper, 3) + bs(length, 4) + poly(depth, 2), gaussian, penguins))
suppressWarnings(fitted_by("splines", fit, data.frame(flipper = c(160, 200, 240), length = c(30, 45, 62), depth = 17)))

for (link in c("logistic", "probit", "cloglog")) {
  fit <- polr(outcome ~ arm + condition, strep, method = link, Hess = TRUE)
  coefficients_of(paste("ordinal", link), fit)
  keep(paste("ordinal", link), "cutpoint", fit$zeta, sqrt(diag(vcov(fit)))[names(fit$zeta)])
  if (link == "logistic") marginal("ordinal logistic", "arm categories", avg_comparisons(fit, variables = "arm"))
}
counted <- aggregate(list(n = rep(1, nrow(strep))), strep[c("outcome", "arm")], sum)
coefficients_of("weights", polr(outcome ~ arm, counted, weights = n, Hess = TRUE))
fit <- nnet::multinom(island ~ scale(length) + sex, penguins, trace = FALSE, maxit = 500)
keep("categorical", "beta", c(t(coef(fit))), sqrt(diag(vcov(fit))))
marginal("categorical", "sex", avg_comparisons(fit, variables = "sex"))

fitted_by("smooth", gam(depth ~ s(flipper) + sex, data = penguins, method = "REML"),
          data.frame(flipper = seq(180, 230, 10), sex = "male"))
fitted_by("smooth by", gam(depth ~ sex + s(flipper, by = sex), data = penguins, method = "REML"),
          expand.grid(flipper = c(190, 200, 215), sex = c("female", "male")))
fitted_by("smooth poisson", gam(prio ~ s(age), poisson, rossi, method = "REML"), data.frame(age = seq(18, 38, 5)))

coefficients_of("cox", coxph(Surv(week, arrest) ~ fin + age + prio, rossi))
coefficients_of("cox changing", coxph(Surv(start, stop, event) ~ age + surgery + transplant, heart))

invisible({
  tmb("beta", I(depth / length) ~ scale(flipper) + species, penguins, beta_family())  # unscaled, its errors are 20% out
  tmb("sigma", mass ~ flipper + sex, penguins, dispformula = ~ species)
  tmb("zero inflated", count ~ mined + cover, salamanders, poisson, ~ mined)
  tmb("mixed", count ~ spp + (1 | site), salamanders, nbinom2)
  tmb("zero inflated negative binomial", prio ~ age + fin, rossi, nbinom2, ~ 1)
  tmb("hurdle poisson", count ~ mined + cover, salamanders, truncated_poisson, ~ mined + cover)
  tmb("hurdle negative binomial", prio ~ age + arrest, rossi, truncated_nbinom2, ~ age)
})
coefficients_of("hurdle lognormal", glm(log(count) ~ mined + cover, gaussian, salamanders, subset = count > 0))
with(summary(glm(count > 0 ~ mined, binomial, salamanders)), keep("hurdle lognormal", "beta.omega", coefficients[, 1], coefficients[, 2]))

coefficients_of("common effect", rma(yi, vi, data = bcg, method = "EE"))
fit <- rma(yi, vi, data = bcg)
keep("meta-analysis", "beta", coef(fit), rma(yi, vi, data = bcg, test = "knha")$se)
keep("meta-analysis", "sd", sqrt(fit$tau2), fit$se.tau2 / (2 * sqrt(fit$tau2)))

rows[c("estimate", "se")] <- signif(rows[c("estimate", "se")], 6)
write.csv(rows, "in_r.csv", row.names = FALSE, quote = FALSE)
