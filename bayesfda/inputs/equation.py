"""A term's part of the linear predictor, as coefficients that other software can apply to a table's columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.curves import CurveReader
from bayesfda.inputs.preprocessing.base import Described, Layout, LearnedStep, Linear, LinearForm, Recipe
from bayesfda.inputs.preprocessing.chain import layout_after
from bayesfda.inputs.preprocessing.declared import DeclaredLinear
from bayesfda.inputs.preprocessing.resample import LearnedResample
from bayesfda.inputs.table import Table
from bayesfda.messages import counted, listing

type ByLabel = dict[Hashable, float]

_DENOISING = "The removal of noise"


@dataclass(frozen=True)
class Summand:
    """constant + Σ coefficient · input."""

    coefficients: ByLabel
    constant: float = 0.0
    indicators: ByLabel = field(default_factory=dict)  # constants that count only in the rows of one level
    first: tuple[str, ...] = ()  # what must be done to the columns to get the inputs
    constants: dict[str, ByLabel] = field(default_factory=dict)  # curves that this needs
    notes: tuple[str, ...] = ()

    def prefixed(self, prefix: str) -> Self:
        return replace(self, coefficients={f"{prefix}:{label}": value for label, value in self.coefficients.items()})


class _Source(NamedTuple):
    """The raw columns of a curve."""

    labels: list[Hashable]
    points: Array

    @property
    def layout(self) -> Layout:
        return Layout(self.points, np.zeros(len(self.points), int))


class _NamedStep(NamedTuple):
    name: str
    step: LearnedStep


def curve_equation(reader: CurveReader, coef: Array, table: Table | None, taken: Sequence[str]) -> Summand:
    """preprocessed curve · coef, for the columns of this table or else those of training."""
    if reader.irregular:
        raise ValueError(f"{reader.name!r} has no equation, since its curves have no grid in common.")
    source = _source(reader, table, taken)
    places = reader.lined_up(source.points)
    steps = _steps(reader, source, places)

    constant = 0.0
    while steps and isinstance(last := steps[-1].step, Linear):
        coef, shift = last.folded(coef)
        constant += shift
        steps.pop()
    if any(name == _DENOISING for name, _ in steps):
        raise ValueError(
            f"{reader.name!r} has no equation: with noisy=True its noise is taken out by a model of all its points, "
            f"which cannot be folded in across {steps[-1].name}."
        )

    start = source.layout if places is None else reader.entry
    labels = source.labels if places is None else [source.labels[place] for place in places]
    summand = _after_steps(reader, steps, LinearForm(coef, constant), start, labels)
    if not any(isinstance(step, LearnedResample) for _, step in steps):
        summand = replace(summand, coefficients=dict.fromkeys(source.labels, 0.0) | summand.coefficients)
    return replace(summand, notes=_notes(reader))


def _source(reader: CurveReader, table: Table | None, taken: Sequence[str]) -> _Source:
    if table is not None:
        found, points = reader.find(table, taken)
        order = np.argsort(found)
        return _Source(table.names(found[order]), points[order])
    return _Source(reader.columns.written, reader.points)


def _steps(reader: CurveReader, source: _Source, places: Array | None) -> list[_NamedStep]:
    """All that is done to a complete curve once its columns are picked."""
    steps = []
    if places is None:
        steps.append(_NamedStep("Resample", LearnedResample(source.layout, reader.entry, reader.points)))
    elif (places < 0).any():
        raise ValueError(f"An equation cannot impute, and X lacks t = {listing(reader.entry.points[places < 0])}.")
    if (distribution := reader.distribution) and distribution.model.noisy:
        mean = distribution.model.mean[np.argsort(distribution.order)]
        steps.append(_NamedStep(_DENOISING, DeclaredLinear(_DENOISING, distribution.complete, mean)))
    steps += map(_NamedStep, reader.step_names, reader.steps)
    return [each for each in steps if not (isinstance(each.step, LearnedResample) and each.step.is_idle)]


def _after_steps(
    reader: CurveReader, steps: list[_NamedStep], form: LinearForm, layout: Layout, labels: list[Hashable]
) -> Summand:
    """Say how to do these steps, and label the coefficients by the points that the last one gives."""
    first = [f"{reader.name}: let x be {_extent(layout)}, and no others."] if steps else []
    constants: dict[str, ByLabel] = {}
    for number, (name, step) in enumerate(steps, 1):
        words, curves = step.recipe() if isinstance(step, Described) else Recipe("apply that step, as it was learned")
        if (after := layout_after(step, layout)) is not layout:
            layout = after
            labels = _new_labels(reader, layout.points)
            words += f". x is then {_extent(layout)}"
        ending = f"_of_step_{number}" if constants.keys() & dict(curves) else ""
        constants |= {key + ending: _by_label(labels, values) for key, values in curves}
        renamed = f" The names of its constants end in {ending}." if ending else ""
        first.append(f"{reader.name}, step {number}, {name}: {words}.{renamed}")
    return Summand(_by_label(labels, form.coef), float(form.constant), first=tuple(first), constants=constants)


def _by_label(labels: list[Hashable], values: Array) -> ByLabel:
    return dict(zip(labels, values.tolist(), strict=True))


def _new_labels(reader: CurveReader, points: Array) -> list[Hashable]:
    """Unlike any raw column's, so that the coefficients cannot be applied to those by mistake."""
    return [f"{reader.name}({point:.12g})" for point in points]


def _extent(layout: Layout) -> str:
    spans = [f"{layout.points[each[0]]:.12g} to {layout.points[each[-1]]:.12g}" for each in layout.stretches()]
    stretches = "" if len(spans) == 1 else f" in {len(spans)} stretches,"
    return f"the {counted(len(layout.points), 'point')}{stretches} from t = {' and '.join(spans)}"


def _notes(reader: CurveReader) -> tuple[str, ...]:
    if reader.absent and not reader.distribution:
        return (f"{reader.name}: an empty point counts as 0.",)
    if reader.distribution:
        return (f"{reader.name}: the equation is for complete curves. Those with gaps need the model itself.",)
    return ()
