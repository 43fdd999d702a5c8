"""The classes' regressions share one design, and one choice of rung and λ, which their joint evidence makes.

For q orthonormal contrasts with one σ, log p(Y | λ) = q · (½ Σ log s_j − (m/2) log R(λ)) + const, with R summed over
the contrasts. That sum is also Σ R_c/π_c over the indicators of the classes, whose shares are π.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.exact import one_penalty
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.several_penalties import conditional_canonicals
from bayesfda.inference.form.canonical import Canonical, floored
from bayesfda.inference.form.mixed_form import MixedForm, Penalty

SWEEPS = 2


@dataclass(frozen=True)
class JointCanonical(Canonical):
    n_contrasts: int = 1

    def _log_evidence(self, log_lambda: Array, shrinkage: Array) -> Array:
        return self.n_contrasts * super()._log_evidence(log_lambda, shrinkage)


def with_outcome(form: MixedForm, flat_outcome: Array, outcome: Array) -> MixedForm:
    """The form of another outcome, given in the same coordinates. No decomposition is made again."""
    penalties = []
    for penalty in form.penalties:
        projected = [outcome @ block.left for block in penalty.blocks]
        errors = [outcome - block.left @ each for block, each in zip(penalty.blocks, projected, strict=True)]
        unexplained = [floored(error @ error, outcome @ outcome) for error in errors]
        penalties.append(penalty.with_canonical(projected=projected, unexplained=unexplained))
    return replace(form, flat_outcome=flat_outcome, outcome=outcome, penalties=tuple(penalties))


def shared_parts(forms: Sequence[MixedForm], shares: Array, given: Mapping[int, float]) -> Parts:
    """One penalty's rungs and λ are integrated out. Several take their most probable values, each in turn."""
    penalties = forms[0].penalties
    if len(given) == len(penalties):
        return Parts.single([0] * len(given), list(given.values()))
    if len(penalties) == 1:
        by_class = [[block.canonical for block in form.penalties[0].blocks] for form in forms]
        return _integrated(penalties[0], by_class, shares)

    shrunk_away = [penalty.blocks[0].canonical.limits[1] for penalty in penalties]
    point = Parts.single([0] * len(penalties), [given.get(index, value) for index, value in enumerate(shrunk_away)])
    for index in SWEEPS * [index for index in range(len(penalties)) if index not in given]:
        by_class = [conditional_canonicals(form, point, index) for form in forms]
        parts = _integrated(penalties[index], by_class, shares)
        rung = np.bincount(parts.rungs[:, 0], parts.weights).argmax()
        point.rungs[0, index] = rung
        point.log_lambdas[0, index] = parts.log_lambdas[np.argmax(parts.weights * (parts.rungs[:, 0] == rung)), 0]
    return point


def _integrated(penalty: Penalty, by_class: Sequence[Sequence[Canonical]], shares: Array) -> Parts:
    """q contrasts make the posterior of log λ √q times as narrow as one does."""
    joint = [_joint(canonicals, shares) for canonicals in zip(*by_class, strict=True)]
    blocks = tuple(block.with_canonical(each) for block, each in zip(penalty.blocks, joint, strict=True))
    return one_penalty.integrate(replace(penalty, blocks=blocks), refinement=round(np.sqrt(len(shares) - 1)))


def _joint(canonicals: Sequence[Canonical], shares: Array) -> JointCanonical:
    """Rounding may leave a class's form fewer directions than another's. What it lacks counts as unexplained."""
    fewest = min(canonicals, key=lambda each: len(each.singular))
    rank = len(fewest.singular)
    squares = np.array([each.projected[:rank] ** 2 for each in canonicals])
    unexplained = [each.unexplained + np.sum(each.projected[rank:] ** 2) for each in canonicals]
    common = {field.name: getattr(fewest, field.name) for field in fields(Canonical)}
    return replace(
        JointCanonical(**common, n_contrasts=len(shares) - 1),
        projected=np.sqrt((1 / shares) @ squares),
        unexplained=float((1 / shares) @ unexplained),
    )
