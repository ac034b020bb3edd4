# Rscript jags.R MODEL DATA INITS NAMES DRAWS USE_GLM OUTPUT
# Prints the CPU seconds. OUTPUT gets, for each name, doubles that vary by element, then draw, then chain.
suppressMessages(library(rjags))
given <- commandArgs(trailingOnly = TRUE)
values_in <- function(path) { found <- new.env(); sys.source(path, found); as.list(found) }
data <- values_in(given[2])
inits <- values_in(given[3])
names <- strsplit(given[4], ",")[[1]]
if (given[6] == "1") load.module("glm", quiet = TRUE)

seconds <- system.time({
  starts <- lapply(1:4, function(seed) c(inits, .RNG.name = "base::Mersenne-Twister", .RNG.seed = seed))
  model <- jags.model(given[1], data, starts, n.chains = 4, n.adapt = 500, quiet = TRUE)
  update(model, 500, progress.bar = "none")
  draws <- jags.samples(model, names, as.integer(given[5]), progress.bar = "none")
})
for (name in names) writeBin(as.double(draws[[name]]), paste0(given[7], name))
cat(seconds[["user.self"]] + seconds[["sys.self"]])
