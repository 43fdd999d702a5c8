"""The closed-form posterior of a conjugate model."""
