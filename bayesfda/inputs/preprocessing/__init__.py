"""Corrections applied to each curve before the regression."""

from bayesfda.inputs.preprocessing.absorbance import Absorbance
from bayesfda.inputs.preprocessing.base import Step
from bayesfda.inputs.preprocessing.baselines import Baseline, Detrend
from bayesfda.inputs.preprocessing.normalize import Normalize
from bayesfda.inputs.preprocessing.resample import Resample
from bayesfda.inputs.preprocessing.savitzky_golay import SavitzkyGolay
from bayesfda.inputs.preprocessing.scatter import EMSC, MSC, SNV

__all__ = ["EMSC", "MSC", "SNV", "Absorbance", "Baseline", "Detrend", "Normalize", "Resample", "SavitzkyGolay", "Step"]
