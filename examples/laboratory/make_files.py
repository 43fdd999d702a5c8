"""Write the gasoline spectra as a laboratory would hold them: one file a sample, and sheets of lab values.

The first instrument's spectra are real, from Kalivas (1997); bayesfda/datasets/CREDITS.md has their terms. The second
instrument is simulated from them, and one lab value is mistyped on purpose.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

import bayesfda as bf

MISTYPED = "G17"


def on_simulated_instrument(spectra: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """It has another grid, a wavelength scale that is 1 nm off, 3% more gain, a sloping baseline and some noise."""
    grid = np.linspace(900, 1700, 321)
    shifted = CubicSpline(spectra.columns, spectra, axis=1)(grid + 1)
    baseline = 0.02 * (grid - 900) / 800
    return pd.DataFrame(1.03 * shifted + baseline + rng.normal(0, 5e-5, shifted.shape), spectra.index, grid)


def write_folder(name: str, spectra: pd.DataFrame) -> None:
    Path(name).mkdir(exist_ok=True)
    for sample, spectrum in spectra.rename_axis(columns="wavelength (nm)").iterrows():
        spectrum.rename("absorbance").to_csv(Path(name, f"{sample}.csv"), float_format="%.6f")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    spectra, octane = bf.load_gasoline()
    by_octane = np.argsort(octane.to_numpy(), kind="stable")  # dealt in this order, each set spans the range
    others = np.delete(by_octane, np.s_[1::3])
    rows = np.concatenate([np.delete(others, np.s_[2::5]), by_octane[1::3], others[2::5]])
    ids = pd.Index([f"G{number:02}" for number in range(1, 61)], name="sample")
    spectra = spectra.iloc[rows].set_axis(ids)
    lab = octane.iloc[rows].set_axis(ids)
    lab[MISTYPED] += 3

    write_folder("calibration", spectra[:32])
    write_folder("validation", spectra[32:52])
    lab[:52].to_csv("lab.csv")

    # The second instrument scans the validation samples again, and eight more.
    write_folder("simulated-validation", on_simulated_instrument(spectra[32:52], rng))
    write_folder("simulated-transfer", on_simulated_instrument(spectra[52:], rng))
    lab[32:].to_csv("lab-transfer.csv")
