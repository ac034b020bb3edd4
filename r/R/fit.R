# lacewing's own interface, for either language.

fit_model <- function(model, data = NULL, ..., inits = NULL, chains = 4, seed = NULL, progress = TRUE) {
  options <- list(..., chains = chains, progress = progress)
  if (!all(nzchar(names(options)))) fail("The options of fit_model must be named.")
  options$seed <- seed %||% sample.int(.Machine$integer.max, 1)
  options$inits <- inits_to_python(gather_inits(inits, chains))
  options <- lapply(options, function(value) if (is.null(names(value))) value else as.list(value))
  found <- ask(
    "fit",
    model = model_source(model), data = values_to_python(gather_data(data, parent.frame()), "data"), options = options,
    keeps_draws = TRUE
  )
  dimnames(found$draws) <- list(iteration = NULL, chain = NULL, variable = unlist(found$labels))
  found[c("reasons", "diagnosis")] <- lapply(found[c("reasons", "diagnosis")], as.character)
  structure(found[names(found) != "labels"], class = "lacewing_fit")
}

print.lacewing_fit <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

summary.lacewing_fit <- function(object, ...) {
  data.frame(ask("summary", draws = to_python(object$draws)), row.names = dimnames(object$draws)$variable)
}

as.array.lacewing_fit <- function(x, ...) x$draws

as.matrix.lacewing_fit <- function(x, ...) pooled(x$draws)

as.mcmc.list.lacewing_fit <- function(x, ...) as_chains(x$draws)

as_draws.lacewing_fit <- function(x, ...) posterior::as_draws_array(x$draws)
