"""The steps from a table to a fit, and the record that they make."""
