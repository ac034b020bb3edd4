functions {
  int fibonacci(int n);
  int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
  real shifted_lpdf(real y, real mu) { return normal_lupdf(y | mu + 1, 1); }
  real shifted_lcdf(real y, real mu) { return normal_lcdf(y | mu + 1, 1); }
  real shifted_rng(real mu) { return normal_rng(mu + 1, 1); }
  void penalty_lp(vector b) { target += -dot_self(b); }
  real positive_jacobian(real u) { jacobian += u; return exp(u); }
  real part_lpmf(array[] int k, int first, int last, vector eta) { return poisson_log_lupmf(k | eta[first:last]); }
  vector decay(real t, vector y, real rate, data array[] real inputs) { return -rate * y + inputs[1]; }
  tuple(real, array[] int) pair(matrix a) { return (sum(a), dims(a)); }
}
data {
  int<lower=1> N, K;
  array[N] int<lower=0> k;
  matrix[N, K] X;
  array[N] real times;
  tuple(real<lower=0>, array[2] simplex[K]) prior;
}
transformed data {
  int half = N %/% 2;
  real total;
  array[2] int shape;
  (total, shape) = pair(X);
  while (1) {
    if (half > 3) { half -= 1; continue; } else if (half < 0) fatal_error("negative: ", half); else break;
  }
}
parameters {
  real u;
  vector<offset=u, multiplier=2>[K] b;
  sum_to_zero_vector[K] z;
  cholesky_factor_corr[K] L;
  int<lower=1, upper=N> change;
}
transformed parameters {
  real<lower=0> rate = positive_jacobian(u);
}
model {
  profile("priors") {
    u ~ shifted(0) T[-1, 1];
    penalty_lp(b);
    L ~ lkj_corr_cholesky(2);
  }
  for (element in z) element ~ std_normal();
  for (i in 1:N) k[i] ~ poisson(i < change ? 1 : rate) T[0, ];
  target += reduce_sum(part_lupmf, k, 1, X * b);
  if (is_nan(target())) reject("lost at ", b');
}
generated quantities {
  array[N] vector[2] path = ode_rk45(decay, [1, 2]', 0, times, rate, times);
  array[N] int again = poisson_log_rng(X * b);
  real fresh = shifted_rng(prior.2[1, 1]);
  print({fibonacci(5), 2.5}, X[k, :2]);
}
