"""From what users pass to curves on a grid."""
