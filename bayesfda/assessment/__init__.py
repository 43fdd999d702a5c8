"""How far a fit and its inputs can be trusted."""
