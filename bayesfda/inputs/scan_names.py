"""Instruments name each scan after its sample: C101_1 and C101_2 are scans of C101."""

import re

import pandas as pd

_SCAN = re.compile(r"(?i)(?<=.)([ _.#-]*\(\d{1,3}\)|[ _.#-]+((rep|scan|r)[ _.#-]?)?\d{1,3}|[ _-][a-z]|(?<=\d)[a-z])$")


def samples_of_scans(ids: pd.Index) -> pd.Index:
    """Each id less a last number or letter that could count scans. Whether it does is for the caller to judge."""
    return pd.Index([_SCAN.sub("", str(each)) for each in ids])
