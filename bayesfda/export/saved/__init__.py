"""The saved format, which docs/saving.md describes.

A model becomes a tree of plain data, with the names that `schema` declares, and `netcdf` stores that tree.
"""
