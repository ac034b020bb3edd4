data { int n; vector[n] sizes; }
parameters { ordered[2] mu; real<lower=0> sigma; real<lower=0, upper=1> share; }
model {
  mu ~ normal(0, 10);
  for (i in 1:n) target += log_mix(share, normal_lpdf(sizes[i] | mu[1], sigma), normal_lpdf(sizes[i] | mu[2], sigma));
}
