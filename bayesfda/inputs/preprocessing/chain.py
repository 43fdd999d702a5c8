"""Several steps, one after another."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from pandas.api.types import is_list_like

from bayesfda.arrays import Array
from bayesfda.inputs.preprocessing.base import Layout, LearnedStep, Linear, Linearized, Step
from bayesfda.inputs.preprocessing.declared import DeclaredLinear
from bayesfda.inputs.preprocessing.resample import LearnedResample


class Chain(NamedTuple):
    steps: tuple[LearnedStep, ...]
    values: Array  # the training curves after the last step
    layout: Layout  # of those


def learn_steps(steps: Sequence[Step], values: Array, layout: Layout) -> Chain:
    """Each step learns from what those before it made of the training curves."""
    chain = []
    for step in steps:
        learned = step.learn(values, layout.points, layout.segments)
        if step.linear and not isinstance(learned, Linear):
            learned = DeclaredLinear(repr(step), learned.apply, values.mean(axis=0))
        chain.append(learned)
        values = learned.apply(values)
        layout = layout_after(learned, layout)
    return Chain(tuple(chain), values, layout)


def brief_name(step: Step) -> str:
    """Its repr on one line, without any grid or curve that it was given."""
    options = step.get_params(deep=False)
    long = [name for name, value in options.items() if is_list_like(value)]
    return " ".join(repr(copy(step).set_params(**dict.fromkeys(long, ...))).replace("Ellipsis", "…").split())


def layout_after(step: LearnedStep, layout: Layout) -> Layout:
    return step.target if isinstance(step, LearnedResample) else layout


def changes_through(steps: Sequence[LearnedStep], values: Array, changes: Array) -> Array:
    """What the steps make of (n, k, p) changes to (n, p) curves."""
    for step in steps:
        corrected = step.apply(values)
        if isinstance(step, Linearized):
            changes = step.changes(values, changes)
        else:
            changed = step.apply((values[:, None] + changes).reshape(-1, values.shape[1]))
            changes = changed.reshape(len(values), -1, corrected.shape[1]) - corrected[:, None]
        values = corrected
    return changes
