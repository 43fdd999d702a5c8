"""Files: instruments' tables in, and a safe way to write."""
