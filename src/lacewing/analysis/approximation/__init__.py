"""Normal approximations of a posterior, by Laplace's method and by Pathfinder, and their importance weights."""
