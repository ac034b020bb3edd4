"""The BUGS language, in its JAGS and OpenBUGS dialects."""
