# Makes lme4.csv:  python simulated.py | Rscript lme4.R > lme4.csv
library(lme4)
d <- read.csv(file("stdin"))
control <- glmerControl(optimizer = "bobyqa")
fits <- list(
  slopes = lmer(sloped ~ x * soil + (x | site), d),
  uncorrelated = lmer(sloped ~ x + (x || site), d),
  nested = lmer(nested ~ x + soil + (1 | site / plot), d),
  crossed = glmer(count ~ x + soil + offset(log(area)) + (1 | site) + (1 | year), d, poisson, control),
  binomial = glmer(cbind(alive, 12 - alive) ~ x + soil + (x | site), d, binomial, control),
  bernoulli = glmer(found ~ x + soil + (1 | site), d, binomial, control, nAGQ = 15)
)
short <- function(name) sub("(Intercept)", "1", name, fixed = TRUE)
rows <- lapply(names(fits), function(case) {
  fixed <- coef(summary(fits[[case]]))
  random <- as.data.frame(VarCorr(fits[[case]]))
  group <- sub("plot:site", "site:plot", sub("\\.1$", "", random$grp))
  spreads <- ifelse(is.na(random$var2), sprintf("sd[%s|%s]", short(random$var1), group),
                    sprintf("cor[%s,%s|%s]", short(random$var1), random$var2, group))
  betas <- sprintf("beta[%s]", sub("soil", "soil=", gsub("[()]", "", rownames(fixed))))
  data.frame(case, name = c(betas, ifelse(group == "Residual", "sigma", spreads)),
             estimate = signif(c(fixed[, 1], random$sdcor), 5), se = signif(c(fixed[, 2], random$sdcor * NA), 4))
})
cat("# lme4", format(packageVersion("lme4")), "on simulated data; made by lme4.R\n")
write.csv(do.call(rbind, rows), row.names = FALSE)
