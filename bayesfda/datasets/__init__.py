"""Two public sets of near-infrared spectra. Their credits and terms are in CREDITS.md beside this file."""

from importlib.resources import files

import pandas as pd

from bayesfda.messages import listing


def load_gasoline() -> tuple[pd.DataFrame, pd.Series]:
    """Spectra of 60 gasoline samples at 401 wavelengths (900–1700 nm), and their octane numbers.

    From Kalivas (1997), by way of the R package refund (GPL ≥ 2).
    """
    return _load("gasoline", ("octane",), "octane")


def load_tecator(target: str = "fat") -> tuple[pd.DataFrame, pd.Series]:
    """Spectra of 215 meat samples at 100 wavelengths (850–1050 nm), and their `"fat"`, `"water"` or `"protein"` in %.

    Recorded on a Tecator Infratec Food and Feed Analyzer, by way of the R package modeldata. The data are in the
    public domain, and the source takes no responsibility for them. A publication must name the instrument and the
    company (Tecator), and send a preprint to Karin Thente, Tecator AB, Box 70, S-263 21 Hoganas, Sweden. Pass this
    note on with the data. 22 of the spectra are repeats.
    """
    return _load("tecator", ("fat", "water", "protein"), target)


def _load(name: str, outcomes: tuple[str, ...], target: str) -> tuple[pd.DataFrame, pd.Series]:
    if target not in outcomes:
        raise ValueError(f"target must be one of {listing(outcomes)}, not {target!r}.")
    with files(__name__).joinpath(f"{name}.csv").open() as file:
        table = pd.read_csv(file)
    spectra = table.drop(columns=list(outcomes))
    wavelengths = spectra.columns.astype(float).rename("wavelength (nm)")
    return pd.DataFrame(spectra.to_numpy(), columns=wavelengths), table[target]
