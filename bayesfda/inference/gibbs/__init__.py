"""A Gibbs sampler, for sparse priors."""
