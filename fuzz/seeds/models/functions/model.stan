functions {
  int steps(int k) { if (k <= 1) return 0; else return 1 + steps(k %/% 2); }
  real decay_lpdf(real x, real rate) { return log(rate) - rate * x; }
  tuple(real, int) pair(vector v) { return (sum(v[2:]), size(v)); }
}
data { int n; array[n] real t; }
parameters { real<lower=0> rate; simplex[n] w; }
model {
  vector[n] level;
  int k = 1;
  level[1] = rate;
  while (k < n) { k += 1; level[k] = 0.5 * level[k - 1] + w[k]; if (k > 9) break; }
  for (x in t) x ~ decay(level[n] * steps(4));
  rate ~ gamma(2, pair(w).2);
}
