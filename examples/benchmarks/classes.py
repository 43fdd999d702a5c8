"""The discriminant's error and log loss, beside tuned PCA-LDA and PLS-DA under the same five folds.

Each argument is FILE:COLUMN, for a table of curves and its column of classes. FILE:COLUMN:K cuts a numeric column into
K equally full classes, and FILE:COLUMN:K:M also keeps only M rows of each class (K = 0 leaves the column as it is).

    uv run python examples/benchmarks/classes.py bayesfda/datasets/tecator.csv:fat:3
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

import bayesfda as bf

FOLDS = 5
COMPONENTS = (1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 25, 30, 40)
LEAST_PROBABILITY = 1e-6  # so that one rash answer does not decide a method's log loss

type Classifier = Callable[[pd.DataFrame, np.ndarray, pd.DataFrame], np.ndarray]
type Reduction = Callable[[np.ndarray, np.ndarray, int], PCA | PLSRegression]


def task(spec: str) -> tuple[pd.DataFrame, np.ndarray]:
    file, column, *numbers = spec.split(":")
    n_classes, class_size = [*map(int, numbers), 0, 0][:2]
    table = pd.read_csv(file)
    labels = pd.qcut(table[column], n_classes) if n_classes else table[column]
    codes = pd.Series(pd.factorize(labels, sort=True)[0])
    rows = codes.groupby(codes).sample(class_size, random_state=0).index if class_size else codes.index
    curves = table.filter(regex=r"^[\d.]+$").rename(columns=float)
    return curves.iloc[rows].reset_index(drop=True), codes[rows].to_numpy()


def folds(codes: np.ndarray) -> Iterator[np.ndarray]:
    """Which rows each fold tests. Every class is spread over the folds."""
    order = np.lexsort([np.random.default_rng(0).random(len(codes)), codes])
    return (np.argsort(order) % FOLDS == fold for fold in range(FOLDS))


def lda(scores: np.ndarray, codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    classes = np.arange(codes.max() + 1)
    means = np.array([scores[codes == code].mean(axis=0) for code in classes])
    within = scores - means[codes]
    slopes = np.linalg.lstsq(within.T @ within / (len(codes) - len(classes)), means.T)[0]
    return special.softmax(new @ slopes - np.diag(means @ slopes) / 2 + np.log(np.bincount(codes)), axis=1)


def pca(curves: np.ndarray, codes: np.ndarray, count: int) -> PCA:
    return PCA(count, svd_solver="full").fit(curves)


def pls(curves: np.ndarray, codes: np.ndarray, count: int) -> PLSRegression:
    return PLSRegression(count, scale=False, tol=1e-4).fit(curves, np.eye(codes.max() + 1)[codes])


def tuned(reduction: Reduction) -> Classifier:
    """LDA on as many components as give the least error, and then the least log loss, in five inner folds."""

    def along(curves: np.ndarray, codes: np.ndarray, new: np.ndarray, counts: list[int]) -> np.ndarray:
        reducer = reduction(curves, codes, max(counts))
        scores = reducer.transform(curves)
        new_scores = reducer.transform(new)
        return np.array([lda(scores[:, :count], codes, new_scores[:, :count]) for count in counts])

    def classify(X: pd.DataFrame, codes: np.ndarray, new: pd.DataFrame) -> np.ndarray:
        curves = X.to_numpy()
        most = max(1, min(int(0.8 * len(codes)) - codes.max() - 2, curves.shape[1]))
        counts = [count for count in COMPONENTS if count <= most]
        inner = np.empty((len(counts), len(codes), codes.max() + 1))
        for test in folds(codes):
            inner[:, test] = along(curves[~test], codes[~test], curves[test], counts)
        best = min(range(len(counts)), key=lambda index: losses(inner[index], codes))
        return along(curves, codes, new.to_numpy(), [counts[best]])[0]

    return classify


def discriminant(X: pd.DataFrame, codes: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    return bf.FunctionalClassifier(method="discriminant").fit(X, codes, replicates=False).predict_proba(new)


def losses(probabilities: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    given = probabilities[np.arange(len(codes)), codes]
    return np.mean(probabilities.argmax(axis=1) != codes), -np.log(given.clip(LEAST_PROBABILITY)).mean()


def scored(classify: Classifier, X: pd.DataFrame, codes: np.ndarray) -> dict[str, float]:
    probabilities = np.empty((len(codes), codes.max() + 1))
    start = time.process_time()
    for test in folds(codes):
        probabilities[test] = classify(X[~test], codes[~test], X[test])
    error, log_loss = losses(probabilities, codes)
    return {"error": error, "log loss": log_loss, "CPU s": (time.process_time() - start) / FOLDS}


METHODS = {"discriminant": discriminant, "PCA-LDA": tuned(pca), "PLS-DA": tuned(pls)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="+", metavar="FILE:COLUMN[:K[:M]]")
    parser.add_argument("--method", action="append", choices=METHODS, help="by default, all")
    options = parser.parse_args()
    results = {
        (Path(spec).name, name): scored(METHODS[name], *task(spec))
        for spec in options.tasks
        for name in options.method or METHODS
    }
    print(pd.DataFrame(results).T.unstack(sort=False).round(3).to_string())
