data { int animals; int times; vector[times] age; array[animals] vector[times] y; }
parameters { vector[2] mu; vector<lower=0>[2] between; vector[animals] start; vector[animals] slope; real<lower=0> sigma; }
model {
  between ~ normal(0, 20);
  start ~ normal(mu[1], between[1]);
  slope ~ normal(mu[2], between[2]);
  for (i in 1:animals) y[i] ~ normal(start[i] + slope[i] * age, sigma);
}
