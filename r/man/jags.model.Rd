\name{jags.model}
\alias{jags.model}
\alias{adapt}
\alias{coda.samples}
\alias{jags.samples}
\alias{dic.samples}
\alias{diffdic}
\alias{list.samplers}
\alias{load.module}
\alias{unload.module}
\alias{list.modules}
\alias{set.factory}
\title{Run a script for rjags}
\description{
  \code{jags.model} reads and checks a model. Each call that asks for draws makes a new run, which warms up by itself
  and goes on until it has converged. So \code{adapt} and \code{update} only count iterations. Modules and factories
  are accepted and have no effect.
}
\usage{
jags.model(file, data = NULL, inits = NULL, n.chains = 1, n.adapt = 1000,
           quiet = FALSE, ...)
adapt(object, n.iter, end.adaptation = FALSE, ...)
coda.samples(model, variable.names, n.iter, thin = 1, na.rm = TRUE, by = NULL,
             progress.bar = "text", ...)
jags.samples(model, variable.names, n.iter, thin = 1, type = "trace",
             force.list = FALSE, by = NULL, progress.bar = "text", ...)
dic.samples(model, n.iter, thin = 1, type = c("pD", "popt"), by = NULL,
            progress.bar = "text", ...)
diffdic(dic1, dic2)
list.samplers(object)
load.module(name, path, quiet = FALSE)
unload.module(name, quiet = FALSE)
list.modules()
set.factory(name, type, state)
}
\arguments{
  \item{file}{A file, the model's text, a connection, or the model written as a function.}
  \item{data}{A named list or an environment. By default, the caller's.}
  \item{inits}{A list, a list for each chain, or a function that gives one. A \code{.RNG.seed} in it fixes the draws.}
  \item{n.chains}{The number of chains.}
  \item{n.iter, thin}{Each chain keeps \code{n.iter / thin} draws, rounded down.}
  \item{n.adapt}{Counts as iterations. A run that has not converged stops at four times the iterations so far.}
  \item{quiet, progress.bar}{\code{TRUE} or \code{"none"} turns the messages of progress off.}
  \item{object, model}{From \code{jags.model}.}
  \item{variable.names}{Names, or parts such as \code{"b[1:3]"}.}
  \item{type}{Of the monitor: \code{"trace"}, \code{"mean"} or \code{"variance"}. Or of the penalty.}
  \item{force.list}{Whether a single type of monitor also gets a list of its own.}
  \item{dic1, dic2}{From \code{dic.samples}.}
  \item{...}{Options of the engine, as in \code{\link{fit_model}}.}
  \item{end.adaptation, na.rm, by, name, path, state}{Not used.}
}
\value{
  \code{coda.samples} gives an \code{mcmc.list}, and \code{jags.samples} an array for each name, whose last dimensions
  are the iteration and the chain. \code{dic.samples} gives the mean \code{deviance} and the \code{penalty} of each
  observation.
}
\examples{
model <- jags.model("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", list(y = 7), n.chains = 2)
summary(coda.samples(model, "p", 1000))
}
