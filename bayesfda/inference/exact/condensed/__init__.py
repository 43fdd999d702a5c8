"""Intervals for many rows under a closed-form posterior, at the cost of a few dozen predictions' arithmetic.

An exact quantile needs a quadratic form in all the features for each of about 200 parts. Here the parts are merged into
a few `clusters`, and the rows are described by a few `coordinates`. The `shortcut` chooses both on a pilot sample of
the rows, which also shows for which rows it can be trusted.
"""
