data { int n; array[n] int Y; }
parameters { real a; real<lower=0, upper=10000> s; vector[n] r; }
model { a ~ normal(0, 100); r ~ normal(0, s); Y ~ binomial_logit(8, a + r); }
