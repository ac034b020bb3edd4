# The members of the result of `jags`, and its methods.

JAGSUI_STATISTICS <- c(
  mean = "mean", sd = "sd", q2.5 = "2.5%", q25 = "25%", q50 = "50%", q75 = "75%", q97.5 = "97.5%",
  overlap0 = "overlap0", f = "f", Rhat = "Rhat", n.eff = "n.eff"
)

summary_matrix <- function(found, view) {
  `rownames<-`(do.call(cbind, view$summary), found$labels)
}

by_draw <- function(map, sims) structure(sims[, as.vector(map)], names = NULL, dim = c(nrow(sims), shape_of(map)))

as_array <- function(map, values) array(values[as.vector(map)], shape_of(map))

jagsui_members <- function(found, view, settings, model, began) {
  draws <- labelled_draws(found, view)
  sims <- unname(pooled(draws))
  length <- settings$lengths$jagsui
  each <- function(shaped, values) {
    lapply(found$padded, function(map) if (length(map) == 1) as.vector(shaped(map, values)) else shaped(map, values))
  }
  statistics <- lapply(JAGSUI_STATISTICS, function(name) {
    each(as_array, if (name == "overlap0") view$summary[[name]] > 0 else view$summary[[name]])
  })
  iterations <- model$iter() - settings$n.adapt
  info <- list(
    n.chains = ncol(draws), n.adapt = settings$n.adapt, sufficient.adapt = TRUE, n.iter = iterations,
    n.burnin = iterations - length$iterations + length$burnin, n.thin = length$thin,
    n.samples = nrow(sims), end.values = lapply(seq_len(ncol(draws)), function(k) draws[nrow(draws), k, ]),
    elapsed.mins = round(found$minutes, 3)
  )
  c(
    list(sims.list = each(by_draw, sims)), statistics, view[intersect(c("pD", "DIC"), names(view))],
    list(
      summary = summary_matrix(found, view),
      samples = as_chains(draws, found$first + floor(length$burnin) + floor(length$thin), floor(length$thin)),
      modfile = settings$file, model = model, parameters = settings$parameters, mcmc.info = info, run.date = began,
      parallel = settings$parallel, bugs.format = settings$bugs.format, calc.DIC = !is.null(view$DIC)
    )
  )
}

bugs_output <- function(found, view, settings) {
  draws <- labelled_draws(found, view)
  sims <- pooled(draws)
  length <- settings$lengths$r2jags
  table <- summary_matrix(found, view)[found$sorted, 1:9, drop = FALSE]
  table[which(table[, "sd"] == 0), "Rhat"] <- 1
  each <- function(values) lapply(found$compact, as_array, values)
  members <- list(
    n.chains = ncol(draws), n.iter = length$iterations, n.burnin = length$burnin, n.thin = length$thin,
    n.keep = nrow(draws), n.sims = nrow(sims), sims.array = draws[, , found$sorted, drop = FALSE],
    sims.list = lapply(found$compact, by_draw, unname(sims)), sims.matrix = sims[, found$sorted, drop = FALSE],
    summary = table, mean = each(view$summary$mean), sd = each(view$summary$sd), median = each(view$summary$`50%`),
    root.short = names(found$compact),
    long.short = unname(lapply(found$compact, function(map) sort(match(map, found$sorted)))),
    last.values = lapply(seq_len(ncol(draws)), function(k) each(draws[nrow(draws), k, ])),
    program = "lacewing", model.file = settings$file, isDIC = !is.null(view$DIC), DICbyR = TRUE,
    pD = view$pD, pV = view$pD, DIC = view$DIC, time2run = 60 * found$minutes
  )
  structure(Filter(Negate(is.null), members), class = c("lacewing_bugs", "bugs"))
}

print_table <- function(table, file, chains, count, digits, pD, DIC) {
  cat(file, ": ", chains, " chain", if (chains > 1) "s", " of ", count / chains, " draws, by lacewing\n\n", sep = "")
  print(round(table, digits))
  if (!is.null(DIC)) cat(sprintf("\nDIC is %.1f, with pD = var(deviance) / 2 = %.1f.\n", DIC, pD))
}

print.lacewing_jags <- function(x, digits = 3, intervals = NULL, digits.summary = digits, ...) {
  table <- x$summary[, c("mean", "sd", "2.5%", "50%", "97.5%", "overlap0", "f", "Rhat", "n.eff"), drop = FALSE]
  if (!is.null(intervals)) {
    quantiles <- apply(as.matrix(x$samples), 2, stats::quantile, intervals, na.rm = TRUE, simplify = FALSE)
    table <- cbind(table[, 1:2, drop = FALSE], do.call(rbind, quantiles), table[, c("Rhat", "n.eff"), drop = FALSE])
  }
  info <- x$mcmc.info
  print_table(table, x$modfile, info$n.chains, info$n.samples, digits.summary, x[["pD"]], x[["DIC"]])
  writeLines(if (x$converged) "Converged." else c("Not converged: do not rely on these.", paste("-", x$reasons)))
  invisible(x)
}

print.lacewing_bugs <- function(x, digits.summary = 3, ...) {
  print_table(x$summary, x$model.file, x$n.chains, x$n.sims, digits.summary, x[["pV"]], x[["DIC"]])
  invisible(x)
}

summary.lacewing_jags <- function(object, ...) object$summary

jags.View <- function(x, title = x$modfile, digits = 3) {
  table <- round(x$summary, digits)
  if (interactive()) get("View", globalenv())(table, title) # RStudio puts its own in the search path
  invisible(table)
}

as.mcmc.list.lacewing_bugs <- function(x, ...) as_chains(x$sims.array, x$n.burnin + x$n.thin, x$n.thin)

# As in R2jags, the result is an mcmc.list, and its columns are sorted as text.
as.mcmc.lacewing_jags <- function(x, ...) {
  chains <- if (is.null(x$BUGSoutput)) x$samples else as.mcmc.list(x$BUGSoutput)
  chains[, order(coda::varnames(chains)), drop = FALSE]
}

as.mcmc.list.lacewing_jags <- function(x, ...) x$samples

as.array.lacewing_jags <- function(x, ...) {
  shape <- c(coda::niter(x$samples), coda::nvar(x$samples), coda::nchain(x$samples))
  aperm(array(unlist(x$samples), shape, list(NULL, coda::varnames(x$samples), NULL)), c(1, 3, 2))
}

as_draws.lacewing_jags <- function(x, ...) posterior::as_draws_array(as.array(x))
