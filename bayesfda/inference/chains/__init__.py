"""Posteriors that are known through draws."""
