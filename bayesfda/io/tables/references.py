"""Join lab values to spectra by sample id."""

import pandas as pd

from bayesfda.messages import listing, warn


def join_references(spectra: pd.DataFrame, ids: pd.Index, references: pd.DataFrame) -> pd.DataFrame:
    """Put the lab values before the columns of `spectra`, whose rows have `ids`. Every spectrum is kept."""
    if shared := [label for label in references.columns if label in spectra.columns]:
        raise ValueError(f"Both files have the column {listing(shared)}. Remove or rename it in one of them.")
    if "" in references.index:
        raise ValueError(f"Row {list(references.index).index('') + 1} of the references has no sample id.")
    references = references[~references.reset_index(names=[None], allow_duplicates=True).duplicated().to_numpy()]
    if repeated := list(references.index[references.index.duplicated()].unique()):
        raise ValueError(f"The references give different values for the same id: {listing(repeated)}.")

    without_values = list(ids[~ids.isin(references.index)].unique())
    without_spectra = list(references.index[~references.index.isin(ids)])
    if len(without_spectra) == len(references):
        raise ValueError(
            f"No sample id is in both files: the spectra have {listing(without_values)}, "
            f"and the references {listing(without_spectra)}."
        )
    unmatched = {"no reference values": without_values, "reference values but no spectrum": without_spectra}
    if reports := [f"{len(found)} with {lack} ({listing(found)})" for lack, found in unmatched.items() if found]:
        warn(f"Unmatched sample ids: {'; '.join(reports)}.")

    values = references.reindex(ids).reset_index(drop=True)
    return pd.concat([values, spectra.reset_index(drop=True)], axis=1).set_axis(spectra.index)
