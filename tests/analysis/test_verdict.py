import pytest

from nnlogit_cli.analysis.verdict import verdict


def model(name, loss=1.0, violations=0.0, parameters=5, aic=100.0, converged=True):
    return {
        "name": name,
        "family": name.rstrip("0123456789"),
        "converged": converged,
        "parameters": parameters,
        "aic": aic,
        "sign_violations": violations,
        "held_out": loss and {"log_loss": loss},
    }


def judge(*models):
    """Every difference has an error of 0.01, so one of 0.0165 is clear."""
    losses = {m["name"]: m["held_out"] and m["held_out"]["log_loss"] for m in models}
    return verdict(models, lambda first, second: (losses[first] - losses[second], 0.01))


def test_the_simplest_wins_until_it_is_beaten_at_the_one_sided_level():
    close = judge(model("monotone", 0.984), model("linear"))
    assert close["best"] == "linear"
    assert close["reason"].endswith("1.0000; the 0.9840 of monotone is lower only within chance.")
    clear = judge(model("monotone", 0.983), model("linear"))
    assert clear["best"] == "monotone"
    assert clear["reason"].endswith("log-loss is 0.9830, against 1.0000 for linear.")


def test_simplest_goes_by_family_and_then_by_parameters():
    order = ["linear", "nested", "mixed", "monotone", "nn_logit", "ann"]
    for k, name in enumerate(order):
        models = [model(other, parameters=n) for n, other in enumerate(reversed(order[k:]))]
        assert judge(*models)["best"] == name
    assert judge(model("linear1", parameters=6), model("linear2"))["best"] == "linear2"


def test_a_model_that_breaks_the_signs_is_named_but_never_chosen():
    said = judge(model("linear"), model("ann", 0.8, 0.25), model("nn_logit", 0.9, 0.011))
    assert said["best"] == "linear"
    assert said["reason"] == (
        "Use linear: it is the only model here that obeys the signs. Its held-out log-loss is "
        "1.0000. The model ann predicts better (0.8000), but breaks the signs in 25.0% of cases; "
        "nn_logit also breaks them."
    )
    assert (
        "a little better, within chance"
        in judge(model("linear"), model("ann", 0.99, 0.5))["reason"]
    )
    assert "ann" not in judge(model("linear"), model("ann", 1.1, 0.5))["reason"]
    assert judge(model("linear"), model("ann", 0.8, 0.01))["best"] == "ann"


@pytest.mark.parametrize(
    ("models", "words"),
    [
        (
            [model("linear", 1, 1), model("ann", 1, 0.2)],
            "each breaks the signs, ann least, in 20.0%",
        ),
        ([model("linear", 1, 1)], "trusted: linear breaks the signs in 100.0% of cases."),
        ([model("linear", None, None, converged=False)], "No model has an estimate, so"),
        ([model("linear", None)], "No model has an estimate that could be tested"),
    ],
)
def test_no_best(models, words):
    said = judge(*models)
    assert said["best"] is None
    assert words in said["reason"]


def test_in_sample_it_goes_by_aic_but_never_for_a_mixed_logit():
    models = [model("linear"), model("nested", aic=90), model("mixed", aic=10)]
    said = verdict([*models, model("nn_logit", aic=50, violations=0.3)], None)
    assert said["best"] == "nested"
    assert "(90.0) of the models that AIC can rank and that obey the signs." in said["reason"]
    assert "No cases were held out" in said["reason"]
    assert verdict([model("mixed"), model("ann", aic=None)], None)["best"] is None
