"""What users look at: the plots and the report."""
