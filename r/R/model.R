# A model as rjags has it. Its chains exist only while they are sampled, so it survives saveRDS.

new_model <- function(file, data, inits, n.chains, options) {
  if (!is.numeric(n.chains) || length(n.chains) != 1 || !isTRUE(n.chains >= 1)) fail("n.chains must be 1 or more.")
  own <- new.env(parent = emptyenv())
  own$source <- model_source(file)
  own$data <- data
  own$language <- options$language %||% "jags"
  own$options <- options[names(options) != "language"]
  own$chains <- n.chains
  own$inits <- gather_inits(inits, n.chains)
  seeds <- unlist(lapply(own$inits, function(each) if (is.list(each)) each[[".RNG.seed"]]))
  own$entropy <- seeds %||% stats::runif(n.chains) # as many as jagsUI takes, so a script simulates the same data next
  own$iterations <- own$runs <- 0
  compiled(own)
  model_object(own)
}

model_object <- function(own) {
  force(own)
  members <- list(
    data = function() own$data,
    model = function() strsplit(own$source, "\n")[[1]],
    state = function(internal = FALSE) last_values(own),
    nchain = function() own$chains,
    iter = function() own$iterations,
    recompile = function() invisible(NULL)
  )
  structure(members, own = own, class = c("lacewing_model", "jags"))
}

state_of <- function(model) {
  if (!inherits(model, "lacewing_model")) fail("The model must come from lacewing's jags.model.")
  attr(model, "own")
}

compiled <- function(own) {
  if (is.null(own$pointer) || reticulate::py_is_null_xptr(own$pointer)) {
    found <- ask("read", model = own$source, data = values_to_python(own$data, "data"), language = own$language)
    own$pointer <- found$pointer
    own$source <- paste0(found$text, "\n")
    own$names <- unlist(found$names)
    own$unknowns <- unlist(found$unknowns)
  }
  own$pointer
}

# Each run has a seed of its own, and stands for `n.iter` more iterations.
run_model <- function(own, request, n.iter, progress, options, ...) {
  options <- utils::modifyList(own$options, options)
  options$chains <- own$chains
  options$progress <- options[["progress"]] %||% progress
  options$inits <- inits_to_python(own$inits)
  result <- ask(
    request, ...,
    model = compiled(own), iterations = own$iterations + n.iter, entropy = to_python(c(own$entropy, own$runs)),
    options = options
  )
  result$first <- own$iterations
  own$iterations <- own$iterations + n.iter
  own$runs <- own$runs + 1
  result
}

run_length <- function(iterations, burnin, thin) list(iterations = iterations, burnin = burnin, thin = thin)

draw <- function(own, monitor, lengths, progress, options = list(), summarised = FALSE) {
  monitor <- unique(as.character(unlist(monitor)))
  run_model(
    own, "sample", lengths[[1]]$iterations, progress, options,
    monitor = as.list(monitor), lengths = unname(lengths), summarised = summarised
  )
}

last_values <- function(own) {
  copy <- list2env(as.list(own))
  found <- suppressWarnings(draw(copy, own$unknowns, list(run_length(1, 0, 1)), progress = FALSE))
  lapply(seq_len(own$chains), function(k) {
    lapply(found$blocks, mapped, ifelse(found$unknown > 0, found$views[[1]]$draws[1, k, ], NA))
  })
}

# The values that a map from lacewing.r.layouts points to, in its shape.
mapped <- function(map, values) structure(values[as.vector(map)], dim = dim(map))

shape_of <- function(map) dim(map) %||% length(map)

# From an array of iteration, chain and variable.
as_chains <- function(draws, start = 1, thin = 1) {
  coda::mcmc.list(lapply(seq_len(ncol(draws)), function(k) {
    chain <- draws[, k, , drop = FALSE]
    attributes(chain) <- list(dim = dim(draws)[-2], dimnames = list(NULL, dimnames(draws)[[3]]))
    coda::mcmc(chain, start = start, thin = thin)
  }))
}

labelled_draws <- function(found, view = found$views[[1]]) {
  structure(view$draws, dimnames = list(NULL, NULL, found$labels))
}

pooled <- function(draws) {
  attributes(draws) <- list(dim = c(nrow(draws) * ncol(draws), dim(draws)[3]), dimnames = dimnames(draws)[-1])
  dimnames(draws)[1] <- list(NULL)
  draws
}
