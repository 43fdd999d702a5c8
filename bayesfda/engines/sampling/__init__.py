"""The sampling engine: NUTS in whitened coordinates, and a Gibbs sampler for sparse priors."""
