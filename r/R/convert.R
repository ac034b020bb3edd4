# Models, data and inits on their way to Python, and arrays on their way back. See lacewing.r.transport.

to_python <- function(value) {
  if (is.data.frame(value)) value <- data.matrix(value)
  if (is.list(value)) return(lapply(unname(value), to_python))
  if (!typeof(value) %in% c("double", "integer", "logical")) {
    return(paste("an R", typeof(value))) # an error only if the model uses it
  }
  shape <- dim(value) %||% if (length(value) != 1) length(value)
  list(.doubles = writeBin(as.double(value), raw()), .dim = writeBin(as.double(shape), raw()))
}

from_python <- function(value) {
  if (!is.list(value) || is.object(value)) return(value)
  if (is.null(value[[".doubles"]])) return(lapply(value, from_python))
  numbers <- readBin(value$.doubles, "double", prod(value$.dim))
  if (length(value$.dim) > 1) dim(numbers) <- value$.dim
  numbers
}

# The name of a file, or the model's text.
model_source <- function(model) {
  if (inherits(model, "connection")) {
    model <- c(readLines(model, warn = FALSE), "")
  } else if (is.function(model)) {
    model <- deparse(model, width.cutoff = 500L)
  }
  if (!is.character(model) || !length(model)) fail("A model is a file, its text, a connection or a function.")
  if (length(model) == 1 && file.exists(model)) path.expand(model) else enc2utf8(paste(model, collapse = "\n"))
}

# A named list, or the name of a file. Names alone are looked up from `caller`.
gather_data <- function(data, caller) {
  if (is.environment(data)) return(as.list(data))
  if (is.list(data) && is.null(names(data)) && all(vapply(data, is.character, NA))) data <- unlist(data)
  if (is.character(data)) {
    is_object <- vapply(data, exists, NA, envir = caller)
    if (all(is_object)) return(mget(data, caller, inherits = TRUE))
    if (all(file.exists(data))) return(path.expand(data))
    fail("The data name ", data[!is_object][1], ", which is neither an object nor a file.")
  }
  if (!is.null(data) && !is.list(data)) fail("The data must be a named list, a data frame, names or a file.")
  as.list(data)
}

values_to_python <- function(values, what) {
  if (is.character(values)) return(as.list(values))
  values <- Filter(Negate(is.null), values)
  if (!length(values)) return(NULL)
  if (is.null(names(values)) || !all(nzchar(names(values)))) fail("Each element of the ", what, " needs a name.")
  # One by one, so that a name that is given twice is checked by the engine.
  lapply(seq_along(values), function(k) lapply(values[k], to_python))
}

# A list with an element for each chain, or with one for all.
gather_inits <- function(inits, chains) {
  if (is.function(inits)) {
    takes_chain <- "chain" %in% names(formals(inits))
    return(lapply(seq_len(chains), function(k) if (takes_chain) inits(chain = k) else inits()))
  }
  if (is.character(inits)) return(as.list(inits))
  is_each <- length(inits) && all(vapply(inits, function(x) is.null(x) || is.list(x) && !is.data.frame(x), NA))
  if (is_each) unname(inits) else list(inits)
}

inits_to_python <- function(inits) lapply(inits, function(each) values_to_python(each, "inits"))
