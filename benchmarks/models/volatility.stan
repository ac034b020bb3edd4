// Returns whose variance follows the last squared return and the last variance.
data { int n; vector[n] returns; }
parameters { real<lower=0> floor_level; simplex[3] weights; }
model {
  real var_now = 1;
  floor_level ~ normal(0, 2);
  for (t in 1:n) {
    returns[t] ~ normal(0, sqrt(var_now));
    var_now = dot_product(weights, [floor_level, square(returns[t]), var_now]');
  }
}
