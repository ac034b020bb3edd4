\name{install_lacewing}
\alias{install_lacewing}
\title{Install the engine}
\description{
  Makes a Python environment under \code{tools::R_user_dir("lacewing")}, in place of any earlier one, and installs the
  engine there. It is used unless the environment variable \env{LACEWING_PYTHON} names another Python.
}
\usage{
install_lacewing(package = NULL, python = NULL)
}
\arguments{
  \item{package}{What pip installs: a folder, a wheel or an address. By default, the clone that this package came from.}
  \item{python}{Python 3.11 or later. By default it is looked for on the path.}
}
\value{The path of the environment's Python, invisibly.}
