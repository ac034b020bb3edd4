\name{traceplot}
\alias{traceplot}
\alias{densityplot}
\alias{whiskerplot}
\alias{pp.check}
\alias{jags.View}
\title{Look at a result of jags}
\description{
  Traces, densities, intervals, a posterior predictive check, and the table in a viewer. Given any other object,
  \code{traceplot} is coda's and \code{densityplot} is lattice's.
}
\usage{
traceplot(x, parameters = NULL, Rhat_min = NULL, layout = NULL, ask = NULL,
          mfrow = NULL, varname = NULL, ...)
densityplot(x, parameters = NULL, layout = NULL, ask = NULL, ...)
whiskerplot(x, parameters, quantiles = c(0.025, 0.975), zeroline = TRUE, ...)
pp.check(x, observed, simulated, xlab = "Observed data", ylab = "Simulated data",
         main = "Posterior predictive check", ...)
jags.View(x, title = x$modfile, digits = 3)
}
\arguments{
  \item{x}{A result of \code{\link{jags}}.}
  \item{parameters, varname}{Names, or parts such as \code{"b[1:3]"}. By default, all.}
  \item{Rhat_min}{Show only what has a larger R-hat.}
  \item{layout, mfrow}{The rows and columns of a page.}
  \item{ask}{Whether a screen waits between pages, as it does by default.}
  \item{quantiles}{The ends of the whiskers.}
  \item{zeroline}{Whether to mark 0.}
  \item{observed, simulated}{The names of a discrepancy of the data, and of the same for replicates.}
  \item{xlab, ylab, main, title}{Labels.}
  \item{digits}{Decimal places.}
  \item{...}{For the underlying plot.}
}
\value{\code{pp.check} gives the share of draws in which the simulated discrepancy is the larger.}
