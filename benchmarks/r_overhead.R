# What a call from R costs beyond the same call from Python, in CPU seconds: the medians of five turns of each.
#
#     Rscript benchmarks/r_overhead.R

library(lacewing)

MODEL <- "model {
  for (i in 1:length(y)) { y[i] ~ dnorm(a + b * x[i], 1 / s^2) }
  a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); s ~ dexp(1)
}"
SAVED <- c("a", "b", "s")

reticulate::py_run_string("
import numpy, lacewing

def prepare(x, y):
    global data
    data = {'x': numpy.frombuffer(x), 'y': numpy.frombuffer(y)}

def fit(text, monitor):
    lacewing.fit(text, data, monitor=monitor, cores=1, progress=False)
")
python <- reticulate::import_main()
seconds <- function(call) sum(system.time(call)[1:2])

for (rows in c(100, 100000)) {
  x <- rnorm(rows)
  data <- list(x = x, y = rnorm(rows, 1 + x))
  python$prepare(writeBin(data$x, raw()), writeBin(data$y, raw()))
  times <- replicate(6, c(
    python = seconds(python$fit(MODEL, SAVED)),
    fit_model = seconds(fit_model(MODEL, data, monitor = SAVED, cores = 1)),
    jags = seconds(jags(data, NULL, SAVED, MODEL, n.chains = 4, n.iter = 2000, n.burnin = 1000, DIC = FALSE, cores = 1)),
    coda.samples = seconds(coda.samples(jags.model(MODEL, data, n.chains = 4, cores = 1), SAVED, 1000))
  ))
  cat(format(rows, big.mark = ",", scientific = FALSE), "rows\n")
  print(apply(times[, -1], 1, median))
}
