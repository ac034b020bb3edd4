# Rscript nimble.R MODEL DATA INITS NAMES OUTPUT
# Prints the CPU seconds of a first and a second run. OUTPUT gets doubles that vary by draw, then chain, then name.
suppressMessages(library(nimble))
given <- commandArgs(trailingOnly = TRUE)
values_in <- function(path) { found <- new.env(); sys.source(path, found); as.list(found) }
names <- strsplit(given[4], ",")[[1]]
seconds <- function() sum(proc.time()[-3])

began <- seconds()
model <- nimbleModel(parse(given[1])[[1]], values_in(given[2]), inits = values_in(given[3]))
built <- buildMCMC(configureMCMC(model, monitors = names, print = FALSE))
sampler <- compileNimble(model, built)[[2]]
run <- function() runMCMC(sampler, niter = 11000, nburnin = 1000, nchains = 4, progressBar = FALSE, setSeed = 1:4)
chains <- run()
first <- seconds()
invisible(run())
writeBin(as.double(do.call(rbind, chains)[, names]), given[5])
cat("\n", first - began, seconds() - first, "\n")
