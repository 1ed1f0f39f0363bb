"""Model-independent optimisers, MCMC samplers and convergence diagnostics."""
