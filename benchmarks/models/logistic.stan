data { int n; int p; matrix[n, p] x; array[n] int success; }
parameters { real a; vector[p] b; }
model { a ~ normal(0, 5); b ~ normal(0, 2); success ~ bernoulli_logit_glm(x, a, b); }
