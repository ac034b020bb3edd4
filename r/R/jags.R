# The functions of jagsUI and R2jags. Both have a `jags`, with other defaults, so one result has the members of both.

ONLY_R2JAGS <- c(
  "checkMissing", "digits", "envir", "export_obj_names", "jags.module", "jags.seed", "n.cluster", "n.iter.pd", "pD",
  "progress.bar", "quiet", "refresh", "RNGname", "working.directory"
)
ONLY_JAGSUI <- c(
  "bugs.format", "codaOnly", "factories", "modules", "n.cores", "parallel", "seed", "store.data", "verbose"
)

jags <- function(data = NULL, inits = NULL, parameters.to.save, model.file = "model.bug", n.chains = 3, n.adapt = NULL,
                 n.iter = 2000, n.burnin = NULL, n.thin = NULL, modules = NULL, factories = NULL, parallel = FALSE,
                 n.cores = NULL, DIC = TRUE, store.data = FALSE, codaOnly = FALSE, seed = NULL, bugs.format = FALSE,
                 verbose = TRUE, ...) {
  extra <- list(...)
  given <- names(match.call())
  is_r2jags <- missing(n.chains) || missing(n.iter) || is.function(model.file) || any(given %in% ONLY_R2JAGS)
  client <- if (any(given %in% ONLY_JAGSUI)) "jagsUI" else if (is_r2jags) "rjags" else "either"
  if (missing(n.iter) && !is.null(n.adapt) && !"n.adapt" %in% names(sys.call())) {
    n.iter <- n.adapt # the sixth argument of R2jags
    n.adapt <- NULL
  }
  if (!is.null(extra$working.directory)) {
    before <- setwd(extra$working.directory)
    on.exit(setwd(before))
  }
  if (!is.null(seed)) set.seed(seed)
  options <- extra[!names(extra) %in% ONLY_R2JAGS]
  options$cores <- options[["cores"]] %||% n.cores
  data <- gather_data(data, parent.frame())
  model <- with_seed(extra$jags.seed, new_model(model.file, data, inits, n.chains, options))
  update(model, n.adapt %||% 0)

  burnin <- n.burnin %||% floor(n.iter / 2)
  r2jags <- run_length(n.iter, burnin, n.thin %||% max(1, floor((n.iter - burnin) / 1000)))
  jagsui <- run_length(n.iter, n.burnin %||% 0, n.thin %||% 1)
  settings <- list(
    parameters = unique(c(unlist(parameters.to.save), if (DIC) "deviance")),
    file = if (is.character(model.file) && file.exists(model.file[1])) model.file else "<model>",
    client = client, lengths = lengths_for(client, jagsui, r2jags),
    n.adapt = n.adapt %||% 0, parallel = parallel, bugs.format = bugs.format,
    progress = verbose && !isTRUE(extra$quiet) && !identical(extra$progress.bar, "none")
  )
  result <- sample_jags(model, settings)
  if (DIC && isTRUE(extra$pD)) result$BUGSoutput$pD <- sum(dic.samples(model, extra$n.iter.pd %||% 1000)$penalty)
  if (store.data) result[c("data", "inits")] <- list(model$data(), state_of(model)$inits)
  result
}

lengths_for <- function(client, jagsui, r2jags) {
  list(jagsui = if (client == "rjags") r2jags else jagsui, r2jags = if (client == "jagsUI") jagsui else r2jags)
}

# R's generator is put back, or a loop that simulates and fits would get the same data each time.
with_seed <- function(seed, value) {
  if (!is.null(seed)) {
    stats::runif(1)
    before <- globalenv()$.Random.seed
    on.exit(assign(".Random.seed", before, globalenv()))
    set.seed(seed)
  }
  value
}

sample_jags <- function(model, settings, options = list()) {
  began <- Sys.time()
  found <- draw(state_of(model), settings$parameters, settings$lengths, settings$progress, options, summarised = TRUE)
  views <- found$views[found$view_of]
  result <- jagsui_members(found, views[[1]], settings, model, began)
  # Where the script cannot read them, R2jags's three further copies of the draws are made only if they are small.
  if (settings$client != "jagsUI" || length(views[[2]]$draws) < 1e7) {
    result$BUGSoutput <- bugs_output(found, views[[2]], settings)
  }
  result[c("parameters.to.save", "model.file", "n.iter")] <- list(settings$parameters, settings$file, model$iter())
  result[c("converged", "reasons")] <- list(found$converged, as.character(found$reasons))
  kind <- if (settings$client == "rjags") "rjags" else "jagsUI"
  structure(result, settings = settings, class = c("lacewing_jags", kind))
}

# Calls `jags` as if the script had, since it looks up data by name there.
as_jags <- function(call, caller, dropped = character(), ...) {
  call[[1]] <- jags
  call <- call[!(names(call) %||% "") %in% dropped]
  call[names(list(...))] <- list(...)
  eval(call, caller)
}

jags.parallel <- function(data, inits = NULL, parameters.to.save, model.file = "model.bug", n.chains = 2, n.iter = 2000,
                          n.burnin = NULL, n.thin = NULL, ..., jags.seed = 123) {
  as_jags(match.call(), parent.frame(), n.chains = n.chains, jags.seed = jags.seed)
}

jags.basic <- function(data, inits = NULL, parameters.to.save, model.file, n.chains, n.adapt = NULL, n.iter,
                       n.burnin = 0, n.thin = 1, ..., save.model = FALSE, verbose = TRUE) {
  basic(as_jags(match.call(), parent.frame(), "save.model", verbose = verbose), save.model)
}

basic <- function(result, save.model = TRUE) {
  names <- sub("[[].*", "", coda::varnames(result$samples))
  samples <- result$samples[, order(names, method = "radix"), drop = FALSE]
  if (!save.model) return(samples)
  members <- list(samples = samples, model = result$model)
  structure(members, settings = attr(result, "settings"), class = c("lacewing_basic", "jagsUIbasic"))
}

update.lacewing_jags <- function(object, parameters.to.save = NULL, n.adapt = NULL, n.iter = 1000, n.thin = NULL,
                                 DIC = NULL, ...) {
  settings <- attr(object, "settings")
  extra <- list(...)
  if (is.numeric(parameters.to.save)) { # the second argument of R2jags
    n.iter <- parameters.to.save
    parameters.to.save <- NULL
  }
  DIC <- DIC %||% ("deviance" %in% settings$parameters)
  named <- unlist(parameters.to.save) %||% setdiff(settings$parameters, "deviance")
  settings$parameters <- unique(c(named, if (DIC) "deviance"))
  jagsui <- run_length(n.iter, 0, n.thin %||% settings$lengths$jagsui$thin)
  settings$lengths <- lengths_for(settings$client, jagsui, run_length(n.iter, 0, n.thin %||% 1))
  settings$progress <- extra$verbose %||% settings$progress
  sample_jags(object$model, settings, extra[!names(extra) %in% c(ONLY_JAGSUI, ONLY_R2JAGS)])
}

update.lacewing_basic <- function(object, ...) basic(update.lacewing_jags(object, ...))

# jagsUI's takes the data, and R2jags's a result.
autojags <- function(...) {
  is_result <- inherits(list(...)[["object"]] %||% ..1, "lacewing_jags")
  if (is_result) auto_update(...) else auto_fit(..., caller = parent.frame())
}

auto_update <- function(object, n.iter = 1000, n.thin = 1, Rhat = 1.1, n.update = 2, ...) {
  update(object$model, n.iter * n.update)
  update(object, n.iter = n.iter, n.thin = n.thin, ...)
}

auto_fit <- function(data, inits = NULL, parameters.to.save, model.file, n.chains, n.adapt = NULL,
                     iter.increment = 1000, n.burnin = 0, n.thin = 1, save.all.iter = FALSE, ..., Rhat.limit = 1.1,
                     max.iter = 100000, verbose = TRUE, caller) {
  jags(
    gather_data(data, caller), inits, parameters.to.save, model.file, n.chains,
    n.adapt = n.adapt, n.iter = n.burnin + iter.increment, n.burnin = n.burnin, n.thin = n.thin, verbose = verbose,
    max_draws = max(max.iter, iter.increment), ...
  )
}

recompile <- function(object, ...) invisible(NULL)

attach.jags <- function(x, overwrite = NA) {
  detach.jags()
  values <- c(x$BUGSoutput$sims.list, n.sims = x$BUGSoutput$n.sims)
  if (isTRUE(overwrite)) rm(list = intersect(names(values), ls(globalenv())), envir = globalenv())
  do.call("attach", list(values, name = "bugs.sims"))
  invisible(NULL)
}

detach.jags <- function() {
  if ("bugs.sims" %in% search()) detach("bugs.sims")
  invisible(NULL)
}
