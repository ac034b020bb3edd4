data { int n; matrix[n, 2] X; array[n] int<lower=0, upper=1> y; vector[2] v; }
parameters { vector<offset=0, multiplier=2>[2] b; cholesky_factor_corr[2] L; }
model {
  matrix[2, 2] S = diag_pre_multiply([1, 2]', L);
  L ~ lkj_corr_cholesky(2);
  b ~ multi_normal_cholesky(rep_vector(0, 2), S);
  y ~ bernoulli_logit(X * b);
  v ~ normal(S \ b .* X[1]', 1.5);
}
generated quantities { matrix[n + 1, 2] both = append_row(X[:, {2, 1}], b'); real top = log_sum_exp(segment(X[, 1], 1, 2)); }
