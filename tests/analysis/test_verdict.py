from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from nnlogit_cli.analysis.comparison.hypothesis_tests import PairedDifference
from nnlogit_cli.analysis.comparison.verdict import (
    Candidate,
    Criterion,
    HeldOutLosses,
    LeakageCheck,
    by_aic,
    by_prediction,
)

ORDER = ["linear", "nested", "mixed", "monotone", "nn_logit", "ann"]


@dataclass
class Model:
    name: str
    loss: float = 1.0
    violations: float = 0.0
    parameters: int = 5
    error: float = 0.01  # a difference has the larger of two, so one of 0.0165 is clear
    by_choice: float | None = None

    @property
    def candidate(self):
        kind = ORDER.index(self.name.rstrip("0123456789"))
        shares = {"time": 0.0, "cost": self.violations}
        return Candidate(self.name, (kind, self.parameters), self.violations, shares)


def judge(*models, equal_shares=2.0, checks=()):
    errors = {m.name: m.error for m in models}

    def criterion(losses):
        return Criterion(
            losses, lambda a, b: PairedDifference(losses[a] - losses[b], max(errors[a], errors[b]))
        )

    people = criterion({m.name: m.loss for m in models if m.loss})
    choices = criterion({m.name: m.by_choice or m.loss for m in models if m.loss})
    held_out = HeldOutLosses(people, choices, equal_shares)
    return by_prediction([m.candidate for m in models], held_out, checks)


def test_the_simplest_wins_until_it_is_beaten_at_the_one_sided_level():
    close = judge(Model("monotone", 0.984), Model("linear"))
    assert close.best == "linear"
    assert close.reason.endswith("1.0000; the 0.9840 of monotone is lower only within chance.")
    clear = judge(Model("monotone", 0.983), Model("linear"))
    assert clear.best == clear.best_by_choice == "monotone"
    assert clear.reason.endswith("log-loss is 0.9830, against 1.0000 for linear.")


def test_few_respondents_widen_the_margin():
    assert PairedDifference(0, 1, 9).margin(0.975) == approx(2.262157)


def test_simplest_goes_by_kind_and_then_by_parameters():
    for k, name in enumerate(ORDER):
        models = [Model(other, parameters=n) for n, other in enumerate(reversed(ORDER[k:]))]
        assert judge(*models).best == name
    assert judge(Model("linear1", parameters=6), Model("linear2")).best == "linear2"


def test_a_wide_interval_does_not_let_the_worst_model_win():
    assert judge(Model("linear"), Model("nested", 1.5, error=1), Model("ann", 0.9)).best == "ann"
    assert judge(Model("linear", 2.5, error=9), Model("ann", 1.9)).best == "ann"


@given(st.lists(st.tuples(*[st.floats(0.5, 3), st.floats(0, 1), st.booleans()]), max_size=6))
def test_the_best_is_no_worse_than_anything_simpler_or_than_equal_shares(drawn):
    models = [Model(n, d[0], 0.5 * d[2], error=d[1]) for n, d in zip(ORDER, drawn, strict=False)]
    best, obeying = judge(*models).best, [m for m in models if not m.violations]
    if best is None:
        assert all(m.loss > 2 for m in obeying)
    else:
        *simpler, own = (m for m in obeying if ORDER.index(m.name) <= ORDER.index(best))
        assert own.name == best
        assert own.loss <= min([2, *(m.loss for m in simpler)]) + 1e-9


def test_a_model_that_breaks_the_signs_is_named_with_the_attribute_but_never_chosen():
    verdict = judge(Model("linear"), Model("ann", 0.8, 0.25), Model("nn_logit", 0.9, 0.011))
    assert verdict.best == "linear"
    assert verdict.reason == (
        "Use linear: it is the only model here that obeys the signs. Its held-out log-loss is "
        "1.0000. The model ann predicts better (0.8000), but breaks the sign of cost in 25.0% of "
        "cases; nn_logit (cost) also breaks the signs."
    )
    assert "better, within chance" in judge(Model("linear"), Model("ann", 0.99, 0.5)).reason
    assert "ann" not in judge(Model("linear"), Model("ann", 1.1, 0.5)).reason
    assert judge(Model("linear"), Model("ann", 0.8, 0.01)).best == "ann"
    simpler = judge(Model("linear", 1.1, 1), Model("monotone")).reason
    assert "linear is simpler, but breaks the sign of cost" in simpler


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ([Model("linear", 1, 1), Model("ann", 1, 0.2)], "ann, breaks the sign of cost in 20.0%"),
        ([Model("linear", 1, 1)], "trusted: linear breaks the sign of cost in 100.0% of cases."),
        ([], "No model has an estimate, so"),
        ([Model("linear", None)], "No model has an estimate that could be tested"),
        ([Model("linear", 2.1)], "equal shares predict unseen cases better (2.0000) than linear"),
    ],
)
def test_no_best(models, words):
    verdict = judge(*models)
    assert verdict.best is None
    assert words in verdict.reason


def test_whole_respondents_decide_and_single_choices_get_a_word():
    verdict = judge(Model("linear"), Model("mixed", 0.6, by_choice=1.1))
    assert (verdict.best, verdict.best_by_choice) == ("mixed", "linear")
    assert "forecasting shares, linear is clearly better (1.0000 against 1.1000)" in verdict.reason
    close = judge(Model("linear"), Model("mixed", 0.6, by_choice=1.001))
    assert close.best_by_choice == "linear"
    assert "shares" not in close.reason


@pytest.mark.parametrize(
    ("retest", "best"),
    [
        ({"linear": 1.2, "monotone": 1.19}, "linear"),
        ({"linear": 1.2, "monotone": 1.0}, "monotone"),
        ({"linear": 1.2, "monotone": None}, "linear"),
        ({"monotone": 1.0}, "linear"),
    ],
)
def test_a_gain_counts_only_if_most_of_it_survives_a_doubt(retest, best):
    check = LeakageCheck("It leaks.", "the leak", list(retest), retest.get)
    verdict = judge(Model("linear"), Model("monotone", 0.7), checks=[check])
    assert verdict.best == best
    assert "It leaks." in verdict.reason
    assert ("The gain of monotone rests on the leak" in verdict.reason) == (best == "linear")


def test_even_the_simplest_model_gets_no_credit_for_a_leak():
    check = LeakageCheck("It leaks.", "the leak", ["linear"], lambda name: 1.0)
    assert judge(Model("linear", 0.7), Model("monotone"), checks=[check]).best == "monotone"


def test_in_sample_it_goes_by_aic():
    models = [Model(name, violations=0.3 * (name == "nn_logit")).candidate for name in ORDER]
    aic = Criterion({"linear": 100, "nested": 90, "mixed": 80, "nn_logit": 50})
    verdict = by_aic(models, aic)
    assert (verdict.best, verdict.best_by_choice) == ("mixed", None)
    assert "(80.0) of the models that AIC can rank and that obey the signs." in verdict.reason
    assert "nn_logit breaks the sign of cost" in verdict.reason
    assert "No cases were held out" in verdict.reason
    assert by_aic(models[-1:], aic).best is None
    assert by_aic(models, aic, [LeakageCheck("It leaks.", "the leak", ORDER)]).best == "linear"
