library(testthat)
library(lacewing)

test_check("lacewing")
