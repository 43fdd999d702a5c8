"""Find the lab values of each spectrum, by sample id."""

import pandas as pd

from bayesfda.inputs.scan_names import samples_of_scans
from bayesfda.io.tables.ids import written_ids
from bayesfda.messages import counted, listing, warn
from bayesfda.options import Option

SAMPLE = "sample id"  # a column of this name is taken for replicates


def by_id(references: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """One row of lab values for each of `ids`, in their order. The ids 1.00 and 1 are the same."""
    ids = pd.Index(written_ids(ids.to_series()))
    references = references.set_axis(pd.Index(written_ids(references.index.to_series())))
    if "" in references.index:
        raise ValueError(f"Row {list(references.index).index('') + 1} of the references has no sample id.")
    references = references[~references.reset_index(names=[None], allow_duplicates=True).duplicated().to_numpy()]

    if SAMPLE not in references and not (samples := _samples_of(ids, references.index)).equals(ids):
        scans = ids[samples != ids]
        warn(
            f"Took {counted(len(scans), 'id')} for scans of samples in the references, "
            f"as {scans[0]!r} is of {samples[samples != ids][0]!r}."
        )
        return by_id(references, samples).assign(**{SAMPLE: samples})

    is_repeat = references.index.duplicated()  # a control sample may recur, so long as it has no spectrum
    if repeated := list(references.index[is_repeat & references.index.isin(ids)].unique()):
        raise ValueError(f"The references give different values for the same id: {listing(repeated)}. Keep one each.")
    references = references[~is_repeat]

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
    return references.reindex(ids)


def _samples_of(ids: pd.Index, listed: pd.Index) -> pd.Index:
    """C101_2 is a scan of a listed C101, unless it is listed itself or a spectrum is called just C101."""
    samples = samples_of_scans(ids)
    return ids.where(ids.isin(listed) | ~samples.isin(listed) | samples.isin(ids), samples)


def by_position(references: pd.DataFrame, n_spectra: int) -> pd.DataFrame:
    advice = f"If a column holds ids, name it with {Option.ID}."
    if len(references) != n_spectra:
        raise ValueError(f"With no ids, its {len(references)} rows cannot be paired with {n_spectra} spectra. {advice}")
    warn(f"Neither file has sample ids, so lab values are paired with spectra by position, row for row. {advice}")
    return references
