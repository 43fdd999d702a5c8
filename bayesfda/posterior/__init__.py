"""Posteriors over θ, as arrays. Both engines offer the interface in `base`."""
