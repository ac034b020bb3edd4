\name{fit_model}
\alias{fit_model}
\title{Fit a BUGS or Stan model}
\description{Samples until the chains have converged. A run that has not gives a warning, with the reasons.}
\usage{
fit_model(model, data = NULL, ..., inits = NULL, chains = 4, seed = NULL, progress = TRUE)
}
\arguments{
  \item{model}{A file, the model's text, a connection, or a BUGS model written as a function.}
  \item{data}{A named list, a data frame, or the names of objects or of files.}
  \item{...}{Other options of the engine, such as \code{monitor}, \code{draws}, \code{min_ess}, \code{max_time},
    \code{cores}, \code{language} and \code{output}.}
  \item{inits}{A list, a list for each chain, or a function that gives one. None are needed.}
  \item{chains}{The number of chains.}
  \item{seed}{By default it comes from R's generator, so \code{set.seed} fixes the draws.}
  \item{progress}{Whether a long run reports in messages.}
}
\value{
  A list with \code{draws} (iteration by chain by variable), \code{converged}, \code{reasons}, \code{diagnosis},
  \code{plan}, \code{seed} and \code{interrupted}. An interrupt keeps the draws so far. It has methods for
  \code{print}, \code{summary}, \code{as.array}, \code{as.matrix}, \code{as.mcmc.list} and \code{posterior::as_draws}.
}
\examples{
fit <- fit_model("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", list(y = 7))
summary(fit)
}
