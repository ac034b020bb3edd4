# R's part of interfaces.py, which writes the files.

timed <- function(feature, call) {
  seconds <- sum(system.time(utils::capture.output(result <- suppressMessages(call)))[1:2])
  cat(feature, "\t", seconds, "\n", sep = "")
  invisible(result)
}

timed("start", library(lacewing))
data <- as.list(read.csv("table.csv"))
data <- c(data, N = length(data$y), G = max(data$g))
saved <- c("a", "b", "s", "u")
set.seed(1)
pdf(NULL)

model <- timed("check", jags.model("model.bug", data, n.chains = 4))
timed("fit, BUGS", coda.samples(model, saved, 1000))
fit <- timed("`jags`, with the deviance", jags(data, NULL, saved, "model.bug", n.chains = 4, n.iter = 2000, n.burnin = 1000, n.thin = 1))
stan <- timed("fit, Stan", fit_model("model.stan", data))
timed("summary", summary(stan))
timed("more draws", update(fit, n.iter = 1000))
timed("DIC", dic.samples(model, 1000))
timed("trace plot", traceplot(fit, c("a", "b", "s")))
