"""Joins the models' figures into an answer, and judges whether the data measure it."""

import math
from collections.abc import Collection, Mapping

from nnlogit_cli.analysis.answers.results import Answer, Figure, Status
from nnlogit_cli.analysis.form_intervals import BY_FLEXIBLE_LOGIT

# A change of less than this share of what changes is too small for its direction to matter.
NEGLIGIBLE_CHANGE = 0.05
# Models disagree where their figures differ by more than this share of the largest.
DISAGREEMENT = 0.25
# A figure is rough if its interval reaches further from it than this share of its size.
ROUGHNESS = 0.5


def answer_of(
    best: Figure,
    flexible: Figure | None,
    by_model: Mapping[str, float],
    credible_models: Collection[str],
) -> Answer:
    """Return the answer, so far with no reason. With no `flexible`, it has the model's interval.

    Only the `credible_models` can make it depend on the model.
    """
    low, high, method = best.low, best.high, best.interval
    rival_figures = [value for name, value in by_model.items() if name in credible_models]
    if flexible:
        low, high = min(flexible.low, best.estimate), max(flexible.high, best.estimate)
        method = BY_FLEXIBLE_LOGIT
        rival_figures.append(flexible.estimate)
    if best.as_substitute is not None:  # how close a substitute a new alternative is, is unknown
        low, high = min(low, best.as_substitute), max(high, best.as_substitute)
        rival_figures.append(best.as_substitute)
    status = _status(best, low, high, [best.estimate, *rival_figures])
    return Answer(
        name=best.name,
        kind=best.kind,
        estimate=best.estimate,
        low=low,
        high=high,
        interval=method,
        measured=status != "not measured",
        status=status,
        reason=None,
        models=dict(by_model),
        flexible=flexible.estimate if flexible else None,
        base=best.base,
        scenario=best.scenario,
        is_principal=best.kind != "elasticity" and (best.kind != "share" or _is_changed(best)),
    )


def _is_changed(share: Figure) -> bool:
    """Return whether the scenario acts on this share's own alternative, or on no single one."""
    return share.alternative is None or share.name == f"{share.scenario}[{share.alternative}]"


def _status(figure: Figure, low: float, high: float, estimates: list[float]) -> Status:
    if not all(map(math.isfinite, (figure.estimate, low, high))):
        return "not measured"
    if figure.expected_sign:
        if min(figure.expected_sign * low, figure.expected_sign * high) <= 0:
            return "not measured"
    elif low <= 0 <= high:
        is_negligible = max(-low, high) <= NEGLIGIBLE_CHANGE * abs(figure.base or 0)
        return "settled" if is_negligible else "not measured"
    if max(estimates) - min(estimates) > DISAGREEMENT * max(map(abs, estimates)):
        return "depends on the model"
    reach = max(figure.estimate - low, high - figure.estimate)
    return "rough" if reach > ROUGHNESS * abs(figure.estimate) else "settled"
