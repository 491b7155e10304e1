"""Who depends on whom: lattices, graphs, clusters and pairs."""
