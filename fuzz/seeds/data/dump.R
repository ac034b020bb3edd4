"x" <- structure(c(1L, NA, 2:3), .Dim = as.integer(c(2, 2)))
y = rep(matrix(0, 2, byrow = T), each = 2); z <- list(array(1, 2), integer(0), NULL, data.frame(a = 1))
f <- structure(1:2, levels = c("a", "b"), class = "factor")
