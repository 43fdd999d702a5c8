"""Dimensions that are called after the user's columns."""

from collections.abc import Container, Hashable


def free_name(column: str, taken: Container[Hashable]) -> str:
    """A column called "mean" or "segment" gains an underscore, since results use those names themselves."""
    return f"{column}_" if column in taken else column
