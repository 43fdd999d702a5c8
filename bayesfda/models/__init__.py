"""Models say what is believed about ω before the outcomes are seen; the design joins them into one regression."""
