"""Files: instrument tables in, saved models out and back."""
