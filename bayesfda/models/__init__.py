"""Models say what is believed about ω before the outcomes are seen."""
