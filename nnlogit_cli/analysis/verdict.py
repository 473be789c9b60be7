"""Which model to trust, and why, in plain sentences."""

from collections.abc import Callable, Sequence

from nnlogit_cli.analysis import Record
from nnlogit_cli.text import listing

SIMPLEST_FIRST = ("linear", "nested", "mixed", "monotone", "nn_logit", "ann")
NETWORKS = SIMPLEST_FIRST[3:]
TOLERATED_VIOLATIONS = 0.01
_ONE_SIDED = 1.6448536269514722

Difference = Callable[[str, str], tuple[float, float]]  # in held-out log-loss, with its error


def verdict(models: Sequence[Record], difference: Difference | None) -> Record:
    """Of the models that obey the signs, the simplest that none of them beats on unseen cases.

    `difference` is None where no cases were held out.
    """
    sound = [m for m in models if m["converged"] and (m["held_out"] or not difference)]
    sound.sort(key=lambda m: (SIMPLEST_FIRST.index(m["family"]), m["parameters"]))
    obeying = [m for m in sound if _obeys(m)]
    if not sound:
        tested = " that could be tested" if any(m["converged"] for m in models) else ""
        return _said(
            None,
            f"No model has an estimate{tested}, so none can be trusted.",
            "Correct the problems named.",
        )
    if not obeying:
        least = min(sound, key=lambda m: m["sign_violations"])
        who = f"each breaks the signs, {least['name']} least,"
        return _said(
            None,
            "No model can be trusted:",
            who if len(sound) > 1 else f"{least['name']} breaks the signs",
            f"in {least['sign_violations']:.1%} of cases.",
            "Check the signs and the data, or add a monotone model, which obeys them by "
            "construction.",
        )
    return (
        _by_prediction(sound, obeying, difference)
        if difference
        else _by_fit(sound, obeying, len(sound) < len(models))
    )


def _obeys(model: Record) -> bool:
    return bool(model["sign_violations"] <= TOLERATED_VIOLATIONS)


def _loss(model: Record) -> float:
    return float(model["held_out"]["log_loss"])


def _beats(rival: Record, model: Record, difference: Difference) -> bool:
    mean, error = difference(model["name"], rival["name"])
    return mean > max(_ONE_SIDED * error, 1e-9)


def _said(best: Record | None, *sentences: str) -> Record:
    return {"best": best and best["name"], "reason": " ".join(filter(None, sentences))}


def _by_fit(sound: list[Record], obeying: list[Record], some_failed: bool) -> Record:
    ranked = [m for m in obeying if m["aic"] is not None and m["family"] != "mixed"]
    caution = (
        "No cases were held out, and in-sample fit flatters networks: use folds before you trust "
        "one."
    )
    if not ranked:
        which = "These models" if len(sound) == len(obeying) else "The models that obey the signs"
        return _said(None, f"{which} cannot be ranked by AIC.", caution)
    best = min(ranked, key=lambda m: m["aic"])
    limits = ["that converged"] * some_failed
    limits += ["that AIC can rank"] * (len(ranked) < len(obeying))
    limits += ["that obey the signs"] * (len(obeying) < len(sound))
    among = f" of the models {listing(limits)}" if limits else ""
    return _said(best, f"{best['name']} has the lowest AIC ({best['aic']:.1f}){among}.", caution)


def _by_prediction(sound: list[Record], obeying: list[Record], difference: Difference) -> Record:
    best = next(m for m in obeying if not any(_beats(rival, m, difference) for rival in obeying))
    if len(obeying) == 1:
        only = "has an estimate" if len(sound) == 1 else "obeys the signs"
        reason = f"it is the only model here that {only}"
    else:
        who = "no other model" if len(sound) == len(obeying) else "no model that obeys the signs"
        reason = (
            f"{who} predicts unseen cases clearly better, and it is the simplest of which that is "
            "true"
        )
    breaking = sorted((m for m in sound if not _obeys(m) and _loss(m) < _loss(best)), key=_loss)
    return _said(
        best,
        f"Use {best['name']}: {reason}.",
        _losses(best, obeying),
        _better_but_breaking(best, breaking, difference) if breaking else "",
    )


def _losses(best: Record, obeying: list[Record]) -> str:
    simplest, lowest = obeying[0], min(obeying, key=_loss)
    sentence = f"Its held-out log-loss is {_loss(best):.4f}"
    if best is not simplest:
        sentence += f", against {_loss(simplest):.4f} for {simplest['name']}"
    if f"{_loss(lowest):.4f}" != f"{_loss(best):.4f}":
        sentence += f"; the {_loss(lowest):.4f} of {lowest['name']} is lower only within chance"
    return f"{sentence}."


def _better_but_breaking(best: Record, breaking: list[Record], difference: Difference) -> str:
    clearly = [m for m in breaking if _beats(m, best, difference)]
    rival = (clearly or breaking)[0]
    how = "better" if clearly else "a little better, within chance"
    sentence = (
        f"The model {rival['name']} predicts {how} ({_loss(rival):.4f}), but breaks the signs in "
        f"{rival['sign_violations']:.1%} of cases"
    )
    if others := [m["name"] for m in breaking if m is not rival]:
        sentence += f"; {listing(others)} also {'breaks' if len(others) == 1 else 'break'} them"
    return f"{sentence}."
