"""A user's PyMC distribution: checking it, naming it, and giving it a place in a model."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from bayesfda.inference.hierarchy.toolkit import change_dist_size, pm, pt, pytensor, str_for_dist


def check(name: str, distribution: Any) -> None:
    """Anything but one continuous, scalar distribution is refused."""
    if not _is_random(distribution):
        raise TypeError(
            f"priors[{name!r}] must be a PyMC distribution made with .dist(), such as pm.HalfNormal.dist(1), "
            f"not {distribution!r}."
        )
    if distribution.ndim or not distribution.dtype.startswith("float"):
        raise ValueError(f"priors[{name!r}] must be a continuous distribution of one number.")
    for parameter in lineage(distribution):
        if not parameter.dtype.startswith("float"):
            raise ValueError(f"priors[{name!r}] has a discrete random parameter. Write it as a pm.Mixture.")


def described(distribution: Any) -> str:
    """Such as "HalfNormal(0, 1)"."""
    operation = distribution.owner.op
    text = str_for_dist(distribution).split("~")[-1].strip()
    if "<constant>" not in text or isinstance(operation, pm.SymbolicRandomVariable) or random_parameters(distribution):
        return text.replace("<constant>, ", "")
    values = [float(each.eval(mode="FAST_COMPILE")) for each in operation.dist_params(distribution.owner)]
    if (kind := text.split("(")[0]) in ("Gamma", "Exponential"):  # they are given a rate, but store a scale
        values[-1] = 1 / values[-1]
    return f"{kind}({', '.join(f'{value:.4g}' for value in values)})"


class Censoring(NamedTuple):
    uncensored: Any
    lower: Any
    upper: Any


def censoring(distribution: Any) -> Censoring:
    return Censoring(*distribution.owner.inputs)


def is_censored(distribution: Any) -> bool:
    return isinstance(distribution.owner.op, pm.Censored.rv_type)


def log_density(distribution: Any, value: Any) -> Any:
    """Given any random parameters."""
    return pm.logp(distribution, value, warn_rvs=False)


def random_parameters(distribution: Any) -> list[Any]:
    """The distributions that stand as its parameters. A mixture's components are not among them."""

    def inputs(variable: Any) -> list[Any]:
        return variable.owner.inputs if variable.owner and not _is_random(variable) else []

    density = log_density(distribution, distribution.type())
    return [each for each in pytensor.graph.traversal.walk([density], inputs) if _is_random(each)]


def lineage(distribution: Any) -> Iterator[Any]:
    """Its random parameters and theirs, each after those that it depends on."""
    for parameter in random_parameters(distribution):
        yield from lineage(parameter)
        yield parameter


def with_parameters_in_model(name: str, distribution: Any) -> Any:
    """A copy whose random parameters are new variables of the current model."""
    variables: dict[Any, Any] = {}
    for place, parameter in enumerate(dict.fromkeys(lineage(distribution))):
        variables[parameter] = _registered(f"{name}_parameter_{place}", _replaced(parameter, variables))
    return _replaced(distribution, variables)


def variable(name: str, distribution: Any) -> Any:
    """A new variable of the current model. It is a copy, since one distribution may serve several."""
    return _registered(name, with_parameters_in_model(name, distribution))


def fingerprint(distribution: Any) -> Hashable:
    """Equal for two distributions that have the same log density, even if they were made apart."""
    places: dict[Any, int] = {}
    steps: list[Hashable] = []

    def place_of(variable: Any) -> int:
        if variable not in places:
            steps.append(step(variable))
            places[variable] = len(steps)
        return places[variable]

    def step(variable: Any) -> Hashable:
        if variable.owner:
            return variable.owner.op, variable.index, *map(place_of, variable.owner.inputs)
        if isinstance(variable, pt.TensorConstant | pt.sharedvar.TensorSharedVariable):
            return variable.type, variable.eval(mode="FAST_COMPILE").tobytes()
        return variable.type, repr(getattr(variable, "data", None))

    place_of(log_density(distribution, pt.dscalar()))
    return tuple(steps)


def _registered(name: str, distribution: Any) -> Any:
    if is_censored(distribution):  # no sampler lands on a point mass, so the uncensored value is the free one
        uncensored, lower, upper = censoring(distribution)
        return pm.Deterministic(name, pt.clip(_registered(f"{name}_uncensored", uncensored), lower, upper))
    # A mixture would start at its mean, which may lie in a gap.
    start = "prior" if isinstance(distribution.owner.op, pm.Mixture.rv_type) else None
    return pm.modelcontext(None).register_rv(change_dist_size(distribution, (), expand=True), name, initval=start)


def _replaced(distribution: Any, variables: dict[Any, Any]) -> Any:
    own = {parameter: variables[parameter] for parameter in random_parameters(distribution)}
    return pytensor.graph.graph_replace(distribution, own) if own else distribution


def _is_random(variable: Any) -> bool:
    operation = getattr(getattr(variable, "owner", None), "op", None)
    return isinstance(operation, pt.random.op.RandomVariable | pm.SymbolicRandomVariable)
