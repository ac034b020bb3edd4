# The plots that scripts for jagsUI and R2jags ask for.

MOST_PANELS <- 12 # of the overview
MOST_ROWS <- 40

# The columns of names such as "beta", "beta[2]" or "beta[1:3]", in the order given.
columns_of <- function(labels, parameters) {
  if (is.null(parameters)) return(labels)
  unique(unlist(lapply(parameters, function(name) {
    found <- labels[labels == name | startsWith(labels, paste0(name, "["))]
    if (!length(found)) found <- intersect(spelled_out(name), labels)
    if (!length(found)) fail(name, " was not saved.")
    found
  })))
}

spelled_out <- function(name) {
  if (!grepl("^[^[]+\\[[0-9:, ]+\\]$", name)) return(character())
  ends <- strsplit(strsplit(gsub(".*\\[|\\]| ", "", name), ",")[[1]], ":")
  grid <- expand.grid(lapply(ends, function(end) as.integer(end[1]):as.integer(end[length(end)])))
  paste0(sub("\\[.*", "", name), "[", do.call(paste, c(grid, sep = ",")), "]")
}

each_panel <- function(x, labels, layout, ask, panel) {
  layout <- layout %||% grDevices::n2mfrow(max(1, min(length(labels), 9)))
  before <- graphics::par(mfrow = layout, mar = c(3, 3, 2.5, 1), mgp = c(1.8, 0.6, 0))
  asked <- grDevices::devAskNewPage((ask %||% TRUE) && length(labels) > prod(layout) && grDevices::dev.interactive())
  on.exit({
    graphics::par(before)
    grDevices::devAskNewPage(asked)
  })
  for (label in labels[is.finite(x$summary[labels, "mean"])]) {
    panel(x$samples[, label, drop = FALSE], main = sprintf("%s, R-hat %.3f", label, x$summary[label, "Rhat"]))
  }
  invisible(NULL)
}

traceplot <- function(x, parameters = NULL, Rhat_min = NULL, layout = NULL, ask = NULL, mfrow = NULL, varname = NULL,
                      ...) {
  if (!inherits(x, "lacewing_jags")) return(coda::traceplot(x, ...))
  labels <- columns_of(rownames(x$summary), parameters %||% varname)
  if (!is.null(Rhat_min)) labels <- labels[which(x$summary[labels, "Rhat"] > Rhat_min)]
  each_panel(x, labels, layout %||% mfrow, ask, coda::traceplot)
}

densityplot <- function(x, parameters = NULL, layout = NULL, ask = NULL, ...) {
  if (!inherits(x, "lacewing_jags")) return(lattice::densityplot(x, ...))
  each_panel(x, columns_of(rownames(x$summary), parameters), layout, ask, coda::densplot)
}

# jagsUI draws each quantity's trace and density, and R2jags one page for all.
plot.lacewing_jags <- function(x, parameters = NULL, ...) {
  if (is.null(parameters) && attr(x, "settings")$client != "jagsUI") return(plot(x$BUGSoutput, ...))
  plot(x$samples[, columns_of(rownames(x$summary), parameters), drop = FALSE], ...)
}

plot.lacewing_bugs <- function(x, ...) {
  is_shown <- is.finite(x$summary[, "mean"])
  table <- x$summary[is_shown, , drop = FALSE]
  variables <- utils::head(split(seq_len(nrow(table)), sub("[[].*", "", rownames(table))), MOST_PANELS)
  before <- graphics::par(mfrow = grDevices::n2mfrow(length(variables)), mar = c(2.5, 6, 2.5, 1))
  on.exit(graphics::par(before))
  for (name in names(variables)) {
    own <- table[utils::head(variables[[name]], MOST_ROWS), , drop = FALSE]
    at <- rev(seq_len(nrow(own)))
    title <- if (length(variables[[name]]) > MOST_ROWS) paste0(name, ", the first ", MOST_ROWS) else name
    plot(
      own[, "50%"], at, xlim = range(own[, c("2.5%", "97.5%")]), ylim = c(0.5, nrow(own) + 0.5), yaxt = "n", pch = 19,
      xlab = "", ylab = "", main = title
    )
    graphics::axis(2, at, rownames(own), las = 1)
    graphics::segments(own[, "2.5%"], at, own[, "97.5%"], at)
    graphics::segments(own[, "25%"], at, own[, "75%"], at, lwd = 3)
  }
  invisible(NULL)
}

whiskerplot <- function(x, parameters, quantiles = c(0.025, 0.975), zeroline = TRUE, ...) {
  labels <- columns_of(rownames(x$summary), parameters)
  ends <- apply(as.matrix(x$samples[, labels, drop = FALSE]), 2, stats::quantile, quantiles, na.rm = TRUE)
  at <- seq_along(labels)
  usual <- list(
    xlim = c(0.5, length(at) + 0.5), ylim = range(ends), xaxt = "n", xlab = "", ylab = "Mean and interval", pch = 19
  )
  do.call(plot, c(list(at, x$summary[labels, "mean"]), utils::modifyList(usual, list(...))))
  graphics::axis(1, at, labels)
  graphics::segments(at, ends[1, ], at, ends[2, ], lwd = 2)
  if (zeroline) graphics::abline(h = 0, lty = 2)
  invisible(NULL)
}

pp.check <- function(x, observed, simulated, xlab = "Observed data", ylab = "Simulated data",
                     main = "Posterior predictive check", ...) {
  columns_of(rownames(x$summary), c(observed, simulated))
  seen <- c(x$sims.list[[observed]])
  replicated <- c(x$sims.list[[simulated]])
  p <- mean(replicated > seen)
  limits <- range(seen, replicated)
  usual <- list(xlim = limits, ylim = limits, xlab = xlab, ylab = ylab, main = main, sub = sprintf("p = %.2f", p))
  do.call(plot, c(list(seen, replicated), utils::modifyList(usual, list(...))))
  graphics::abline(0, 1)
  p
}
