"""`compare`: the fits side by side, the tests between them, and the verdict."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis import Z95, Record
from nnlogit_cli.analysis.bends import bends
from nnlogit_cli.analysis.comparison import likelihood_ratios, paired_difference
from nnlogit_cli.analysis.verdict import NETWORKS, Difference, verdict
from nnlogit_cli.errors import InputError
from nnlogit_cli.study.fitting import Fitted, fit_models
from nnlogit_cli.study.saved import plain
from nnlogit_cli.study.setup import Study


def compare_models(study: Study) -> Fitted:
    if study.options.by:
        raise InputError("compare takes no segments. Use fit or transfer with them.")
    fitted = fit_models(study, "compare")
    models, data = fitted.record["models"], study.survey.data.sample(study.training)
    difference = _differences(fitted) if study.split.held_out else None
    said, added = verdict(models, difference), Record()
    values = {model["name"]: model["log_likelihood"] for model in models}
    added["likelihood_ratios"] = list(likelihood_ratios(fitted.fits, values, data))
    if any(model["name"] == said["best"] and model["family"] in NETWORKS for model in models):
        added["bends"] = bends(fitted.fits[said["best"]], data, study.survey.spec.seed)
    return replace(fitted, record=fitted.record | plain(added | {"verdict": said}))


def _differences(fitted: Fitted) -> Difference:
    """Also adds to each model its difference from the one with the lowest log-loss."""
    held = fitted.study.survey.data.sample(np.any(fitted.study.split.held_out, axis=0))

    def difference(first: str, second: str) -> tuple[float, float]:
        return paired_difference(fitted.losses[first], fitted.losses[second], held)

    tested = [model for model in fitted.record["models"] if model["held_out"]]
    tested.sort(key=lambda model: model["held_out"]["log_loss"])
    for model in tested:
        lowest = tested[0]["name"]
        mean, se = difference(model["name"], lowest)
        paired = {
            "against": lowest,
            "estimate": mean,
            "se": se,
            "low": mean - Z95 * se,
            "high": mean + Z95 * se,
        }
        model["held_out"]["difference"] = plain(paired)
    return difference
