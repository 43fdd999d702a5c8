"""The whole prior of a model that has no closed form."""
