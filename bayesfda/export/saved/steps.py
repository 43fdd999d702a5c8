"""The learned preprocessing steps, as trees of the schema and back."""

from dataclasses import asdict

from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.values import tag_of
from bayesfda.inputs.preprocessing.absorbance import LearnedAbsorbance
from bayesfda.inputs.preprocessing.base import Layout, LearnedStep
from bayesfda.inputs.preprocessing.baselines import LearnedBaseline, LearnedDetrend
from bayesfda.inputs.preprocessing.normalize import LearnedNormalize
from bayesfda.inputs.preprocessing.resample import LearnedResample
from bayesfda.inputs.preprocessing.savitzky_golay import LearnedSavitzkyGolay
from bayesfda.inputs.preprocessing.scatter import LearnedEMSC, LearnedMSC, LearnedSNV

STEP_KINDS: dict[str, type] = {
    "absorbance": LearnedAbsorbance,
    "baseline": LearnedBaseline,
    "detrend": LearnedDetrend,
    "emsc": LearnedEMSC,
    "msc": LearnedMSC,
    "normalize": LearnedNormalize,
    "resample": LearnedResample,
    "savitzky_golay": LearnedSavitzkyGolay,
    "snv": LearnedSNV,
}


def write_step(step: LearnedStep, description: str) -> Tree:
    return {"kind": tag_of(step, STEP_KINDS), "description": description} | _contents(step)


def _contents(step: LearnedStep) -> Tree:
    match step:
        case LearnedAbsorbance():
            return {"options": asdict(step)}
        case LearnedBaseline(method, arguments, layout):
            options = {"method": method, "arguments": arguments}
            return {"options": options, "t": layout.points, "segment": layout.segments}
        case LearnedDetrend(shapes):
            return {"shapes": shapes}
        case LearnedEMSC(reference, shapes):
            return {"reference": reference, "shapes": shapes}
        case LearnedMSC(reference):
            return {"reference": reference}
        case LearnedNormalize(norm, weights):
            return {"options": {"norm": norm}, "weight": weights}
        case LearnedResample(old, new):
            return {"t": old.points, "segment": old.segments, "new_t": new.points, "new_segment": new.segments}
        case LearnedSavitzkyGolay(window, degree, derivative, order, breaks):
            return {"window": window, "degree": degree, "derivative": derivative, "order": order, "breaks": breaks}
    return {}


def read_step(tree: Tree) -> LearnedStep:
    match tree["kind"]:
        case "absorbance":
            return LearnedAbsorbance(**tree["options"])
        case "baseline":
            return LearnedBaseline(**tree["options"], layout=Layout(tree["t"], tree["segment"]))
        case "detrend":
            return LearnedDetrend(tree["shapes"])
        case "emsc":
            return LearnedEMSC(tree["reference"], tree["shapes"])
        case "msc":
            return LearnedMSC(tree["reference"])
        case "normalize":
            return LearnedNormalize(**tree["options"], weights=tree["weight"])
        case "resample":
            old = Layout(tree["t"], tree["segment"])
            return LearnedResample(old, Layout(tree["new_t"], tree["new_segment"]))
        case "savitzky_golay":
            return LearnedSavitzkyGolay(
                window=tree["window"],
                polyorder=tree["degree"],
                deriv=tree["derivative"],
                order=tree["order"],
                breaks=tree["breaks"],
            )
    return STEP_KINDS[tree["kind"]]()
