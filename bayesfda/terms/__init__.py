"""The terms of a model, and the design that joins them. Only this package knows one kind of term from another."""
