# The functions of rjags.

jags.model <- function(file, data = NULL, inits = NULL, n.chains = 1, n.adapt = 1000, quiet = FALSE, ...) {
  if (missing(data)) data <- parent.frame()
  source <- model_source(file)
  if (is.environment(data)) data <- mentioned(source, data)
  model <- new_model(source, gather_data(data, parent.frame()), inits, n.chains, list(...))
  own <- state_of(model)
  own$quiet <- quiet
  own$iterations <- n.adapt
  model
}

# The numbers in an environment that have a name in the model.
mentioned <- function(source, environment) {
  text <- if (file.exists(source)) readLines(source, warn = FALSE) else source
  words <- unlist(strsplit(text, "[^A-Za-z0-9._]+", useBytes = TRUE))
  Filter(is.numeric, mget(intersect(ls(environment), words), environment))
}

update.lacewing_model <- function(object, n.iter = 1, ...) {
  own <- state_of(object)
  own$iterations <- own$iterations + n.iter
  invisible(NULL)
}

adapt <- function(object, n.iter, end.adaptation = FALSE, ...) {
  update(object, n.iter)
  TRUE
}

shows_progress <- function(model, progress.bar) !isTRUE(state_of(model)$quiet) && !identical(progress.bar, "none")

coda.samples <- function(model, variable.names, n.iter, thin = 1, na.rm = TRUE, by = NULL, progress.bar = "text", ...) {
  lengths <- list(run_length(n.iter, 0, thin))
  found <- draw(state_of(model), variable.names, lengths, shows_progress(model, progress.bar), list(...))
  as_chains(labelled_draws(found)[, , found$sorted, drop = FALSE], found$first + floor(thin), floor(thin))
}

jags.samples <- function(model, variable.names, n.iter, thin = 1, type = "trace", force.list = FALSE, by = NULL,
                         progress.bar = "text", ...) {
  reductions <- list(trace = NULL, mean = mean, variance = stats::var)
  if (!all(type %in% names(reductions))) fail("The type of a monitor is \"trace\", \"mean\" or \"variance\".")
  lengths <- list(run_length(n.iter, 0, thin))
  found <- draw(state_of(model), variable.names, lengths, shows_progress(model, progress.bar), list(...))
  draws <- aperm(found$views[[1]]$draws, c(3, 1, 2))
  iterations <- c(start = found$first + thin, end = found$first + thin * ncol(draws), thin = thin)
  as_mcarray <- function(name, kind) {
    map <- found$blocks[[name]]
    values <- draws[as.vector(map), , , drop = FALSE]
    sizes <- c(iteration = ncol(draws), chain = dim(draws)[3])
    if (kind != "trace") values <- apply(values, c(1, 3), reductions[[kind]])
    structure(
      as.vector(values),
      dim = c(shape_of(map), if (kind == "trace") sizes else sizes[2]),
      class = c("lacewing_mcarray", "mcarray"), varname = name, type = kind, iterations = iterations
    )
  }
  by_type <- lapply(split(variable.names, rep_len(type, length(variable.names))), intersect, x = names(found$blocks))
  result <- Map(function(names, kind) sapply(names, as_mcarray, kind, simplify = FALSE), by_type, names(by_type))
  if (length(result) == 1 && !force.list) result[[1]] else result
}

summary.lacewing_mcarray <- function(object, FUN, ...) {
  is_own <- !names(dim(object)) %in% c("iteration", "chain")
  stat <- apply(unclass(object), which(is_own), FUN, ...)
  list(stat = if (is.array(stat)) structure(stat, dim = unname(dim(stat))) else stat, drop.dims = dim(object)[!is_own])
}

print.lacewing_mcarray <- function(x, ...) {
  found <- summary(x, mean)
  over <- paste(found$drop.dims, paste0(names(found$drop.dims), "s"), collapse = " of ")
  cat("The mean of ", attr(x, "varname"), ", over ", over, ":\n", sep = "")
  print(found$stat, ...)
  invisible(x)
}

as.mcmc.list.lacewing_mcarray <- function(x, ...) {
  if (attr(x, "type") != "trace") fail("Only a trace has draws.")
  shape <- utils::head(dim(x), -2)
  labels <- attr(x, "varname")
  if (prod(shape) > 1) {
    labels <- paste0(labels, "[", apply(arrayInd(seq_len(prod(shape)), shape), 1, paste, collapse = ","), "]")
  }
  draws <- aperm(array(x, c(prod(shape), utils::tail(dim(x), 2)), list(labels, NULL, NULL)), c(2, 3, 1))
  as_chains(draws, attr(x, "iterations")[["start"]], attr(x, "iterations")[["thin"]])
}

dic.samples <- function(model, n.iter, thin = 1, type = c("pD", "popt"), by = NULL, progress.bar = "text", ...) {
  type <- match.arg(type)
  found <- run_model(
    state_of(model), "penalised_deviance", n.iter, shows_progress(model, progress.bar), list(...),
    length = run_length(n.iter, 0, thin), kind = type
  )
  parts <- lapply(found[c("deviance", "penalty")], stats::setNames, found$labels)
  structure(c(parts, type = type), class = c("lacewing_dic", "dic"))
}

print.lacewing_dic <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  totals <- c(sum(x$deviance), sum(x$penalty), sum(x$deviance + x$penalty))
  print(stats::setNames(totals, c("mean deviance", x$type, "penalised deviance")), digits = digits)
  invisible(x)
}

diffdic <- function(dic1, dic2) {
  if (dic1$type != dic2$type || !setequal(names(dic1$deviance), names(dic2$deviance))) {
    fail("Penalised deviances can be compared only with the same penalty and the same observations.")
  }
  second <- (dic2$deviance + dic2$penalty)[names(dic1$deviance)]
  structure(dic1$deviance + dic1$penalty - second, class = c("lacewing_diffdic", "diffdic"))
}

`-.lacewing_dic` <- function(e1, e2) diffdic(e1, e2)

print.lacewing_diffdic <- function(x, ...) {
  print(c(difference = sum(x), "standard error" = sqrt(length(x)) * stats::sd(x)), ...)
  invisible(x)
}

print.lacewing_model <- function(x, ...) {
  writeLines(x$model())
  invisible(x)
}

coef.lacewing_model <- function(object, chain = 1, ...) object$state()[[chain]]

variable.names.lacewing_model <- function(object, ...) state_of(object)$names

list.samplers <- function(object) {
  found <- ask("samplers", model = compiled(state_of(object)))
  stats::setNames(as.list(found$names), found$methods)
}

# All that JAGS keeps in modules is always there, and the engine chooses the samplers.
load.module <- function(name, path, quiet = FALSE) invisible(NULL)

unload.module <- function(name, quiet = FALSE) invisible(NULL)

list.modules <- function() c("basemod", "bugs", "dic", "glm")

set.factory <- function(name, type, state) invisible(NULL)
