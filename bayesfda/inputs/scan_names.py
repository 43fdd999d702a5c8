"""Instruments name each scan after its sample: C101_1 and C101_2 are scans of C101."""

import re

import pandas as pd

_FILE_SUFFIX = re.compile(r"(?i)(?<=.)\.[a-z]{2,4}$")
_SCAN = re.compile(
    r"""(?ix)(?<=.)(
        [ _.#-]* \(\d{1,3}\)
        | [ _.#/:-]+ ((rep|scan|spectrum|r) [ _.#-]?)? 0{0,2}\d{1,3}
        | [ _-] [a-z]
        | (?<=\d) [a-z]
    )$"""
)


def samples_of_scans(ids: pd.Index) -> pd.Index:
    """Each id less a last number or letter that could count scans, as in C7-2.sam, C7/scan2 or C7b.

    Whether it does is for the caller to judge.
    """
    return pd.Index([_SCAN.sub("", _FILE_SUFFIX.sub("", str(each))) for each in ids])
