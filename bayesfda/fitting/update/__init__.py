"""Moving a fit to another instrument or season, on plain arrays. docs/updating.md gives the model."""
