# Starting Python, and calling the functions of lacewing.r.requests.

PROTOCOL <- 1L # as in lacewing.r

session <- new.env()

`%||%` <- function(value, default) if (is.null(value)) default else value

fail <- function(..., line = NULL) {
  stop(errorCondition(paste0(...), line = line, class = "lacewing_error"))
}

# Starting now keeps the cost of Python's imports out of the first fit. Any fault is reported by that fit.
.onAttach <- function(libname, pkgname) {
  if (nzchar(chosen_python())) try(engine(), silent = TRUE)
}

chosen_python <- function() {
  named <- Sys.getenv("LACEWING_PYTHON")
  if (nzchar(named)) named else if (file.exists(own_python())) own_python() else ""
}

engine <- function() {
  if (is.null(session$engine)) {
    if (!reticulate::py_available()) start_python(chosen_python())
    found <- tryCatch(reticulate::import("lacewing.r"), error = conditionMessage)
    if (is.character(found) || found$PROTOCOL != PROTOCOL) {
      fail(
        "This session's Python, ", reticulate::py_config()$python, ", lacks the lacewing that this package needs",
        if (is.character(found)) paste0(": ", trimws(found)) else ".",
        "\nRun install_lacewing(), or set LACEWING_PYTHON to a Python that has it. Then restart R, and load lacewing",
        " before anything else that starts Python."
      )
    }
    session$engine <- found
  }
  session$engine
}

start_python <- function(python) {
  if (!nzchar(python)) {
    fail("lacewing has no Python yet. Run install_lacewing(), or set LACEWING_PYTHON to a Python that has lacewing.")
  }
  path <- if (file.exists(python)) path.expand(python) else Sys.which(python)
  if (!nzchar(path) || dir.exists(path)) {
    fail("LACEWING_PYTHON is ", python, ", which is no program. Correct it, or unset it and run install_lacewing().")
  }
  # This variable outranks reticulate's other ways to choose, which may also offer to install a Python.
  before <- Sys.getenv("RETICULATE_PYTHON", NA)
  on.exit(if (is.na(before)) Sys.unsetenv("RETICULATE_PYTHON") else Sys.setenv(RETICULATE_PYTHON = before))
  Sys.setenv(RETICULATE_PYTHON = path)
  tryCatch(reticulate::py_config(), error = function(error) {
    fail(
      "R cannot start ", path, ": ", conditionMessage(error), "\nIt needs Python 3.11 or later, and libpython. A new ",
      "Python also needs a new reticulate, and yours is ", format(utils::packageVersion("reticulate")), "."
    )
  })
}

# With `keeps_draws`, an interrupt that comes after the first draws ends only the sampling.
ask <- function(request, ..., keeps_draws = FALSE) {
  arguments <- list(...)
  call <- engine()$Call(request, arguments)
  # reticulate turns an interrupt that comes while it looks up a method into an error.
  call <- list(poll = call$poll, interrupt = call$interrupt, close = call$close)
  on.exit(call$close())
  repeat {
    state <- withRestarts(
      withCallingHandlers(
        poll(call),
        interrupt = function(condition) if (keeps_draws && call$interrupt()) invokeRestart("go_on")
      ),
      go_on = function() list()
    )
    if (!is.null(state$error)) fail(state$error$message, line = state$error$line)
    if (!is.null(state$result)) break
  }
  result <- from_python(state$result)
  if (isFALSE(result$converged)) {
    lines <- c("Not converged: do not rely on these draws.", paste("-", result$reasons), unlist(result$diagnosis))
    warning(warningCondition(paste(lines, collapse = "\n"), class = "lacewing_not_converged"))
  }
  result
}

poll <- function(call) {
  state <- call$poll()
  for (line in state$lines) message(line)
  Sys.sleep(0) # takes up an interrupt that came while Python had the thread
  state
}
