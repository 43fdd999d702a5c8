"""Which fits `Flexible` applies to."""

from collections.abc import Sequence
from typing import NoReturn

from bayesfda.models.base import Prior
from bayesfda.models.flexible.model import FlexiblePrior
from bayesfda.models.sample import Sample
from bayesfda.terms.curve import LearnedCurve
from bayesfda.terms.design import Design


def flexible_curve(design: Design, priors: Sequence[Prior]) -> LearnedCurve | None:
    names = [term.name for term, prior in zip(design.terms, priors, strict=True) if isinstance(prior, FlexiblePrior)]
    if len(names) > 1 and design.term(names[0]).is_of_one_level:
        raise ValueError(
            "Flexible() does not apply to a curve that has an ω for each level. "
            "Make the levels a covariate, or fit each level apart."
        )
    if len(names) > 1:
        raise ValueError(
            f"Flexible() applies to one curve, and here there are {len(names)}. "
            "Give it to one of them, as Curve(model=Flexible()); the others are then linear."
        )
    return design.curves[design.curve_index(names[0])] if names else None


def refuse_obstacles(sample: Sample, engine: str, beyond_a_closed_form: list[str]) -> None:
    present = {
        f"the engine {engine!r}": engine not in ("auto", "exact"),
        "an Offset": sample.offset.any(),
    }
    if obstacles := beyond_a_closed_form + [name for name, found in present.items() if found]:
        refuse(obstacles)


def refuse(obstacles: list[str]) -> NoReturn:
    raise ValueError(
        f"Flexible() does not apply with {' or '.join(obstacles)}: each of its members is a regression with "
        "Gaussian noise and a closed form. The default model has no such limit."
    )
