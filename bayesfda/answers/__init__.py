"""What a fitted estimator can be asked, in tables and in words."""
