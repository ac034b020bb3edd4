# Writes the binary files beside it: Rscript make.R
frame <- data.frame(
  y = c(1.5, NA), k = c(NA, 7L), g = factor(c("high", "low"), levels = c("low", "high")),
  label = c("u", "v"), day = as.Date(c("2020-01-01", NA))
)
N <- 3L
m <- matrix(c(1:3, NA, 5:6), 2, dimnames = list(c("a", "b"), NULL))
helper <- function(x) x
counts <- table(c(1, 1, 2), c(1, 2, 2))
save(N, m, counts, frame, helper, file = "workspace.RData")
saveRDS(frame, "frame.rds")
code <- list(f = function(x) x, total = sum, place = new.env(), formula = y ~ x, fit = lm(dist ~ speed, cars))
saveRDS(c(list(y = c(1, 2, 3)), code), "code.rds")
saveRDS(model.frame(y ~ x, data.frame(y = c(1.5, 2), x = 3:4)), "model_frame.rds")
# As bit64 stores 2^56 + 1 and 2^56 + 2.
tag <- readBin(as.raw(c(1, 0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0, 1)), "double", 2, endian = "little")
tags <- structure(list(tag = structure(tag, class = "integer64")), class = "data.frame", row.names = 1:2)
saveRDS(tags, "tags.rds")
saveRDS(1:1e12, "long_sequence.rds")
saveRDS(list(n = 2, cuts = data.frame(low = c(1L, NA), high = c(3.5, 4))), "list.rds")
saveRDS(data.frame(word = c("é", NA, iconv("ü", "UTF-8", "latin1"), "é"), y = 1:4), "text.rds")
saveRDS(matrix(as.character(1:6), 2), "digits.rds")
