"""The mixed form, to which every model reduces."""
