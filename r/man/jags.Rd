\name{jags}
\alias{jags}
\alias{jags.basic}
\alias{jags.parallel}
\alias{autojags}
\alias{recompile}
\alias{attach.jags}
\alias{detach.jags}
\title{Run a script for jagsUI or R2jags}
\description{
  One function serves the scripts of both packages, and its result has the members of both. The run warms up by itself
  and goes on until it has converged, or for four times \code{n.iter}. The draws that are kept lie evenly through it.
  \code{update} and \code{autojags} make a new run that may go on for longer.
}
\usage{
jags(data = NULL, inits = NULL, parameters.to.save, model.file = "model.bug",
     n.chains = 3, n.adapt = NULL, n.iter = 2000, n.burnin = NULL, n.thin = NULL,
     modules = NULL, factories = NULL, parallel = FALSE, n.cores = NULL, DIC = TRUE,
     store.data = FALSE, codaOnly = FALSE, seed = NULL, bugs.format = FALSE,
     verbose = TRUE, ...)
jags.basic(data, inits = NULL, parameters.to.save, model.file, n.chains,
           n.adapt = NULL, n.iter, n.burnin = 0, n.thin = 1, ...,
           save.model = FALSE, verbose = TRUE)
jags.parallel(data, inits = NULL, parameters.to.save, model.file = "model.bug",
              n.chains = 2, n.iter = 2000, n.burnin = NULL, n.thin = NULL, ...,
              jags.seed = 123)
autojags(...)
recompile(object, ...)
attach.jags(x, overwrite = NA)
detach.jags()
}
\arguments{
  \item{data}{A named list, or the names of objects or of files.}
  \item{inits}{A list, a list for each chain, or a function that gives one. None are needed.}
  \item{parameters.to.save}{Names, or parts such as \code{"b[1:3]"}.}
  \item{model.file}{A file, the model's text, a connection, or the model written as a function.}
  \item{n.chains}{The number of chains.}
  \item{n.iter, n.burnin, n.thin}{Each chain keeps \code{(n.iter - n.burnin) / n.thin} draws, rounded down. By default
    jagsUI's members have no burn-in or thinning. \code{BUGSoutput} drops half, and thins to about 1,000.}
  \item{n.adapt}{Counts as iterations.}
  \item{n.cores}{By default all are used. The draws do not depend on it.}
  \item{DIC}{Whether to record the deviance.}
  \item{store.data}{Whether the result holds \code{data} and \code{inits}.}
  \item{seed, jags.seed}{Fix the draws. Only the first also sets R's generator.}
  \item{verbose}{Whether a long run reports in messages.}
  \item{save.model}{Whether to give a list of \code{samples} and \code{model}, which can be updated.}
  \item{...}{The other arguments of R2jags, and options of the engine as in \code{\link{fit_model}}. \code{autojags}
    takes the arguments of jagsUI's, or a result as R2jags's does.}
  \item{object, x}{A result of \code{jags}.}
  \item{overwrite}{Whether to remove objects of the workspace that would mask the draws.}
  \item{modules, factories, parallel, codaOnly, bugs.format}{Have no effect.}
}
\value{
  A list with jagsUI's \code{sims.list}, \code{mean}, \code{sd}, \code{q2.5} to \code{q97.5}, \code{overlap0}, \code{f},
  \code{Rhat}, \code{n.eff}, \code{pD}, \code{DIC}, \code{summary}, \code{samples} and \code{mcmc.info}, with R2jags's
  \code{BUGSoutput}, and with the verdict in \code{converged} and \code{reasons}. \code{jags.basic} gives an
  \code{mcmc.list}.
}
\examples{
fit <- jags(list(y = 7), NULL, "p", "model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }")
fit$mean$p
fit$BUGSoutput$summary
}
