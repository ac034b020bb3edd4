# Runs whole scripts for rjags, jagsUI or R2jags as they are, and again with only their library line changed.
#
#     Rscript benchmarks/r_scripts.R SCRIPT.R...
#
# It prints the seconds that each took, from the start of R to the script's end and with its models not yet
# compiled, and compares the fits that the script leaves in its workspace. z is a difference of means, in
# Monte Carlo errors.

library(coda)

LIBRARY_LINE <- "(library|require)\\([\"']?(rjags|jagsUI|R2jags)[\"']?\\)"
LIMIT <- as.numeric(Sys.getenv("LIMIT", 120))

save_chains <- function(path, is_jagsui) {
  time <- proc.time()
  chains_of <- function(x) {
    if (!inherits(x, c("jagsUI", "rjags"))) return(if (coda::is.mcmc.list(x)) x)
    if (is_jagsui) x$samples else coda::as.mcmc(x)
  }
  saveRDS(list(time = time, fits = Filter(length, eapply(globalenv(), chains_of))), path)
}

run <- function(lines, is_jagsui = FALSE) {
  folder <- tempfile()
  dir.create(folder)
  before <- setwd(folder)
  on.exit(setwd(before))
  ending <- c("(", deparse(save_chains), sprintf(")('saved.rds', %s)", is_jagsui))
  writeLines(c("set.seed(1)", lines, ending), "script.R", useBytes = TRUE)
  cache <- paste0("LACEWING_CACHE_DIR=", file.path(tempdir(), "cache"))
  log <- suppressWarnings(system2("Rscript", "script.R", TRUE, TRUE, env = cache, timeout = LIMIT))
  if (!file.exists("saved.rds")) stop(paste(c("did not finish:", tail(log, 6)), collapse = "\n"), call. = FALSE)
  c(readRDS("saved.rds"), warned = any(grepl("^([0-9]+: )?Not converged", log)))
}

moments <- function(chains) {
  pooled <- as.matrix(chains)
  pooled <- pooled[, which(apply(pooled, 2, sd) > 1e-12), drop = FALSE]
  # Means of batches, so that chains that disagree have a large error.
  batch <- ceiling(seq_len(nrow(pooled)) / nrow(pooled) * 10 * length(chains))
  error <- apply(rowsum(pooled, batch) / tabulate(batch), 2, sd) / sqrt(max(batch))
  cbind(mean = colMeans(pooled), sd = apply(pooled, 2, sd), error)
}

compare <- function(theirs, ours) {
  stopifnot(all.equal(dimnames(theirs[[1]]), dimnames(ours[[1]])), identical(lengths(theirs), lengths(ours)))
  both <- lapply(list(theirs, ours), moments)
  both <- lapply(both, `[`, intersect(rownames(both[[1]]), rownames(both[[2]])), , drop = FALSE)
  z <- (both[[1]][, "mean"] - both[[2]][, "mean"]) / sqrt(both[[1]][, "error"]^2 + both[[2]][, "error"]^2)
  cbind(z = abs(z), ratio = both[[2]][, "sd"] / both[[1]][, "sd"])
}

# The sampler itself is compiled once for all models.
invisible(run("lacewing::fit_model(\"model { x ~ dnorm(0, 1); y ~ dnorm(x, 1) }\", list(y = 1))"))

for (script in commandArgs(TRUE)) {
  cat(basename(script), "")
  lines <- readLines(script, warn = FALSE)
  try({
    is_jagsui <- any(grepl("\\(.?jagsUI", lines, useBytes = TRUE))
    theirs <- run(lines, is_jagsui)
    ours <- run(gsub(LIBRARY_LINE, "library(lacewing)", lines, useBytes = TRUE), is_jagsui)
    found <- do.call(rbind, Map(compare, theirs$fits, ours$fits[names(theirs$fits)]))
    cat(sprintf(
      "| JAGS %.1f s (CPU %.1f) | lacewing %.1f s (CPU %.1f)%s | %d quantities | z to %.1f | sd ratio %.2f to %.2f\n",
      theirs$time[3], sum(theirs$time[-3]), ours$time[3], sum(ours$time[-3]), if (ours$warned) ", warned" else "",
      nrow(found), max(found[, "z"]), min(found[, "ratio"]), max(found[, "ratio"])
    ))
  })
}
