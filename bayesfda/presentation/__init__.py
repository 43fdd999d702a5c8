"""What users look at: summaries, plots, ArviZ trees and the report."""
