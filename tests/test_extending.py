"""Terms, models and families from outside the package. The manual's own are run with its page."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import stats

import bayesfda as bf
from bayesfda.families import Bernoulli
from tests.support import fit, study

TABLE = study(12, 3)


@dataclass(frozen=True)
class Powers(bf.LearnedTerm):
    size: int = 3

    def read(self, table):
        return (table.column(self.name).to_numpy()[:, None] / 50) ** [1, 2, 3]

    def prior(self, data, smoothing):
        return bf.Prior.gaussian("a free slope and a penalized bend", np.eye(3)[:, 1:], flat=np.eye(3)[:, :1])


class Cubic(bf.Term):
    def __init__(self, column, size=3):
        self.column = column
        self.size = size

    def learn(self, table, context):
        return Powers(self.column, self.size)


class HeavyTailed(bf.Family):
    name, link, has_sigma = "heavy", "identity", True

    def __init__(self, nu):
        self.nu = nu

    def in_scipy(self, predictor, parameters):
        return stats.t(self.nu, predictor, parameters["sigma"])

    def in_pymc(self, pm, predictor, parameters):
        return pm.StudentT.dist(self.nu, mu=predictor, sigma=parameters["sigma"])


@pytest.mark.parametrize("smoothing", ["bayes", "reml", 0, 1e4])
def test_a_term_keeps_its_own_lambda_beside_a_curve_and_a_group(smoothing):
    terms = [bf.Curve("a_"), Cubic("age"), bf.Group("subject")]
    fitted = fit(bf.PSpline(5), TABLE, TABLE["y"], terms=terms, smoothing=smoothing)
    assert fitted.lambda_["age"] not in (0, 1e4)
    assert fitted.score(TABLE, TABLE["y"]) > 0.5
    assert "a free slope" in fitted.summary()


@pytest.mark.parametrize(
    ("table", "term", "message"),
    [
        (TABLE, Cubic("y"), "outcome 'y' is among the predictors"),
        (TABLE, Cubic("age", size=2), r"'age' gave features of shape \(36, 3\), not \(36, 2\)"),
        (TABLE.assign(age=TABLE["age"].drop(4)), Cubic("age"), "'age' is missing or infinite in rows 4"),
    ],
)
def test_a_terms_mistakes_are_named(table, term, message):
    with pytest.raises(ValueError, match=message):
        fit(bf.Ridge(), table, table["y"], terms=[bf.Curve("a_"), term])


def test_one_lambda_cannot_be_given_to_several_rungs():
    class TwoRungs(bf.Ridge):
        def prior(self, basis, data, smoothing):
            prior = super().prior(basis, data, smoothing)
            return replace(prior, rungs=prior.rungs * 2)

    with pytest.raises(ValueError, match=r"does not apply to TwoRungs\(\)"):
        fit(TwoRungs(), TABLE.filter(like="a_"), TABLE["y"], smoothing=1.0)


def test_a_familys_options_are_part_of_what_it_is():
    assert HeavyTailed(3) == HeavyTailed(3) != HeavyTailed(100)
    assert repr(HeavyTailed(3)) == "HeavyTailed(nu=3)"
    assert not HeavyTailed(3).frequency_weights
    assert np.isfinite(HeavyTailed(2).spread(np.zeros(1), {"sigma": 1.0}))


def test_a_family_whose_mean_is_not_its_links_is_refused():
    class Mislinked(HeavyTailed):
        link = "log"

    with pytest.raises(ValueError, match="not what its log link gives"):
        fit(bf.Ridge(), TABLE.filter(like="a_"), TABLE["y"], family=Mislinked(5))


def test_families_share_compiled_code_only_if_their_options_are_equal():
    class Mislabelled(Bernoulli):
        def __init__(self, rate):
            super().__init__()
            self.rate = rate

    assert Mislabelled(0.1) == Mislabelled(0.1) != Mislabelled(0.3)
    assert Bernoulli(np.array(["a", "b"])) == Bernoulli()  # labels are no part of the likelihood
    fuller = HeavyTailed(3)
    fuller.skew = 1
    assert HeavyTailed(3) != fuller
