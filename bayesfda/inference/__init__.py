"""From a design and a sample to a posterior, on plain arrays."""
