# The posterior of mu is normal, with mean 1.6 and variance 0.2. The arrays have gaps, constants and known means.
MODEL <- "model {
  for (i in 1:length(y)) { y[i] ~ dnorm(mu, 1) }
  mu ~ dnorm(0, 1)
  for (j in 1:2) { for (k in 1:3) { B[j, k] ~ dnorm(10 * j + k, 100) } }
  g[2] ~ dnorm(5, 100)
  g[3] <- 4
  one[1] ~ dnorm(0, 1)
}"
DATA <- list(y = c(1, 2, NA, 3, 2))
SAVED <- c("mu", "g", "B", "one")
B_MEANS <- outer(10 * 1:2, 1:3, "+")
B_LABELS <- c("B[1,1]", "B[2,1]", "B[1,2]", "B[2,2]", "B[1,3]", "B[2,3]")
FILE <- tempfile(fileext = ".bug")
writeLines(MODEL, FILE)

expect_near <- function(found, expected, margin) {
  expect_identical(dim(found), dim(expected))
  expect_identical(as.vector(is.na(found)), as.vector(is.na(expected)))
  expect_lt(max(abs(found - expected), na.rm = TRUE), margin)
}
