# The Python environment that belongs to this package.

# Evaluated while the package is installed, when the working directory is its source.
CLONE <- if (file.exists("../src/lacewing/r/calls.py")) normalizePath("..")

own_environment <- function() file.path(tools::R_user_dir("lacewing", "data"), "python")

own_python <- function() {
  file.path(own_environment(), if (.Platform$OS.type == "windows") "Scripts/python.exe" else "bin/python")
}

install_lacewing <- function(package = NULL, python = NULL) {
  if (is.null(package) && !isTRUE(dir.exists(CLONE %||% ""))) {
    fail("Give the path of a clone of lacewing, or of its wheel, as in install_lacewing(\"~/lacewing\").")
  }
  # R puts the system's libraries first, so that a Python from elsewhere, such as pyenv's, gets the wrong libpython.
  if (nzchar(before <- Sys.getenv("LD_LIBRARY_PATH"))) {
    on.exit(Sys.setenv(LD_LIBRARY_PATH = before))
    folders <- strsplit(before, ":")[[1]]
    Sys.setenv(LD_LIBRARY_PATH = paste(folders[!startsWith(folders, "/usr/lib")], collapse = ":"))
  }
  python <- usable_python(python %||% c("python3", "python", paste0("python3.", 15:11)))
  run(python, c("-m", "venv", "--clear", own_environment()), "On Debian and Ubuntu, install python3-venv first.")
  run(own_python(), c("-m", "pip", "install", "--quiet", path.expand(package %||% CLONE)), "Its output is above.")
  message("lacewing is installed in ", own_environment(), ".", if (reticulate::py_available()) " Restart R to use it.")
  invisible(own_python())
}

usable_python <- function(candidates) {
  for (path in Sys.which(path.expand(candidates))) {
    test <- c("-c", shQuote("import sys; sys.exit(sys.version_info < (3, 11))"))
    if (nzchar(path) && system2(path, test, stdout = FALSE, stderr = FALSE) == 0) return(path)
  }
  fail(
    "No Python 3.11 or later was found. Install one from python.org or with your system's package manager, and run ",
    "install_lacewing() again. If it is not on the PATH, give it as install_lacewing(python = \"/path/to/python\")."
  )
}

run <- function(program, arguments, advice) {
  if (system2(program, shQuote(arguments)) != 0) {
    fail(paste(c(program, arguments), collapse = " "), " failed. ", advice)
  }
}
