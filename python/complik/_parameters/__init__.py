"""Parameter names, domains, constraints and the coordinates that solvers work in."""
