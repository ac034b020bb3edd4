data { int<lower=0> n; vector[n] y; array[n] int<lower=1> g; }
transformed data { real centre = mean(y); int groups = max(g); }
parameters { ordered[2] m; real<lower=0> s; vector[groups] u; array[n] int<lower=1, upper=2> z; }
transformed parameters { vector[n] shift = u[g] + centre; }
model {
  m ~ normal(0, 2);
  s ~ student_t(3, 0, 1) T[0, ];
  u ~ normal(0, s);
  for (i in 1:n) target += normal_lpdf(y[i] | m[z[i]] + shift[i], 1);  // one label each
}
generated quantities { int first = z[1] == 1 ? poisson_rng(s) : -1; array[2] real fresh = normal_rng(m, s); }
