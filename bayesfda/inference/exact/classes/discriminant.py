"""Penalized discriminant analysis: regress each class's indicator on the design, then classify by the fitted scores."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from bayesfda.arrays import Array, Matrix
from bayesfda.inference.exact.classes.densities import ClassDensities, Training
from bayesfda.inference.exact.classes.evidence import shared_parts, with_outcome
from bayesfda.inference.exact.classes.held_out import fitted_and_held_out
from bayesfda.inference.exact.classes.probabilities import ClassProbabilities, ClassScores, indicators
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.search import given_log_lambdas
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.form.mixed_form import MixedForm, flat_part
from bayesfda.inference.posterior import Rows
from bayesfda.inputs import partitions
from bayesfda.inputs.outcome import distinct_rows
from bayesfda.linalg import compress
from bayesfda.models.base import Prior
from bayesfda.models.sample import Sample
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.options import Option
from bayesfda.terms.design import Design


def with_copies(sample: Sample) -> Sample:
    """Equal rows of a class are marked as copies, so that a weight of 2 and a repeated row are the same thing."""
    own = np.arange(len(sample))
    copies = distinct_rows(sample.features, sample.outcome[:, None])
    return replace(sample, copies=np.where(sample.shares < 1, len(own) + own, copies))


@dataclass(frozen=True)
class ClassSample(Sample):
    """A sample whose outcomes are places among the classes."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        merged = with_copies(sample.loaded("A discriminant")).merged().sample
        return cls(*(getattr(merged, field.name) for field in fields(Sample)))

    def priors(self, design: Design, smoothing: Smoothing) -> tuple[Prior, ...]:
        priors = tuple(term.prior(TermData(self, design.fixed, term.columns), smoothing) for term in design.terms)
        if any(prior.used_outcome or not prior.is_gaussian for prior in priors):
            raise ValueError(
                "A discriminant needs one Gaussian prior for all its classes, so it takes neither the sparse model "
                "nor one whose components are chosen with y. Use the default model, or PCR with a given number."
            )
        return priors

    @cached_property
    def compressed_with_indicators(self) -> Array:
        """Few rows with the cross-products of [features, indicators]. The first class's is 1 less the others'."""
        others = indicators(self.outcome, int(self.outcome.max()) + 1)[:, 1:]
        rows = compress(np.hstack([self.features, others[:, :-1]]), others[:, -1], self.shared_weights)
        width = self.features.shape[1]
        return np.insert(rows, width, rows[:, 0] - rows[:, width:].sum(axis=1), axis=1)

    @cached_property
    def compressed(self) -> Array:
        """With the first class's indicator as the outcome."""
        return self.compressed_with_indicators[:, : self.features.shape[1] + 1]


@dataclass(frozen=True)
class ClassFunction(Mixture):
    """The regression of one class's indicator."""

    @cached_property
    def _fine_parts(self) -> Parts:
        """All the classes weighed the parts, so this one's evidence must not weigh them again."""
        return self.parts


@dataclass(frozen=True)
class Discriminant(ClassFunction):
    """It predicts classes. As a posterior of θ it is the last class's function, which for two classes says all."""

    functions: tuple[ClassFunction, ...]  # of the classes that have rows
    targets: Array  # (classes, contrasts): each class's contrasts, or zeros if it has no rows
    densities: ClassDensities
    correlation: Array  # between the residuals of the functions

    @classmethod
    def fit(
        cls, design: Design, priors: Sequence[Prior], sample: ClassSample, n_classes: int, smoothing: Smoothing
    ) -> Self:
        members = indicators(sample.outcome, n_classes)
        shares = np.average(members, axis=0, weights=sample.shared_weights)
        seen = np.flatnonzero(shares)
        is_lone = ~partitions.split_by(np.searchsorted(seen, sample.outcome), sample.units)
        if is_lone.all():
            raise ValueError(
                "Each class is a single sample or group, so nothing shows how the rows of a class vary. "
                f"If its rows are independent, give {Option.NO_REPLICATES} and no Group."
            )

        forms = _forms(design, priors, sample, seen)
        parts = shared_parts(forms, shares[seen], given_log_lambdas(forms[0], design, smoothing))
        functions = [ClassFunction.of(form, parts) for form in forms]

        targets = _contrasts(shares)
        aims = members @ targets
        values = fitted_and_held_out(forms[0], parts, sample, aims)
        densities = ClassDensities.fit(
            Training(members, values.held_out, values.fitted, _counts(sample), is_lone), targets
        )
        squares = aims.T * sample.shared_weights @ (aims - values.fitted)  # R, for each pair of contrasts
        return cls.from_functions(
            functions, targets, densities, _correlation(targets[seen] @ squares @ targets[seen].T)
        )

    @classmethod
    def from_functions(
        cls, functions: Sequence[ClassFunction], targets: Array, densities: ClassDensities, correlation: Array
    ) -> Self:
        last: dict[str, Any] = {field.name: getattr(functions[-1], field.name) for field in fields(Mixture)}
        return cls(**last, functions=tuple(functions), targets=targets, densities=densities, correlation=correlation)

    @property
    def block_width(self) -> int:
        return len(self.targets)

    def predictive(self, rows: Rows) -> ClassProbabilities:  # type: ignore[override]
        return ClassProbabilities(self.densities.probabilities(rows.features @ self._to_scores, rows.input_variance))

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> ClassScores:
        """No shortcut scores a row: the densities were fitted to held-out values, so its own would flatter it."""
        return ClassScores.unscored(len(sample), len(self.targets))

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> StudentMixture:
        if len(self.functions) > 2:
            raise ValueError("This fit has a function for each class. Take one with fit.discriminant(label).")
        return self.functions[-1].linear(rows, extra_variance)

    def joint_draws(self, count: int, rng: np.random.Generator) -> Array:
        """θ over (draw, class, coefficient). The classes' deviations are correlated as their residuals are."""
        scales = np.array([function.noise_sd for function in self.functions])[:, None]
        means = np.array([function.mean for function in self.functions])
        independent = np.stack([function.draws(count, rng).theta for function in self.functions], axis=1) - means
        values, vectors = np.linalg.eigh(self.correlation)
        return means + scales * ((vectors * np.sqrt(values.clip(0))) @ vectors.T @ (independent / scales))

    @cached_property
    def _to_scores(self) -> Array:
        return np.column_stack([function.mean for function in self.functions]) @ self.targets[self.densities.is_seen]


def _forms(design: Design, priors: Sequence[Prior], sample: ClassSample, classes: Array) -> list[MixedForm]:
    """The mixed form of each class's indicator."""
    form = MixedForm.build(design, priors, sample)
    _, split = flat_part(design, priors, sample)
    inside, outside = split(sample.compressed_with_indicators[:, design.size + classes])
    return [with_outcome(form, *outcome) for outcome in zip(inside.T.copy(), outside.T.copy(), strict=True)]


def _contrasts(shares: Array) -> Array:
    """A row for each class, such that the rows' contrasts have mean 0 and unit covariance."""
    seen = shares > 0
    roots = np.sqrt(shares[seen])
    targets = np.zeros((len(shares), len(roots) - 1))
    targets[seen] = linalg.null_space(roots[None]) / roots[:, None]
    return targets


def _correlation(products: Array) -> Array:
    sizes = np.sqrt(np.maximum(products.diagonal(), 1e-100))
    return products / np.outer(sizes, sizes)


def _counts(sample: Sample) -> Array:
    """The weights, scaled to sum to Kish's effective number of samples."""
    totals = np.bincount(sample.replicates, sample.shared_weights)
    return sample.shared_weights * totals.sum() / (totals @ totals)
