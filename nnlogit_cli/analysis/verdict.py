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
    """Of the models that obey the signs, the simplest that none of them beats on unseen cases."""
    sound = [m for m in models if m["converged"] and (m["held_out"] or not difference)]
    sound.sort(key=lambda m: (SIMPLEST_FIRST.index(m["family"]), m["parameters"]))
    obeying = [m for m in sound if m["sign_violations"] <= TOLERATED_VIOLATIONS]
    if not sound:
        return _said(
            None, "No model has an estimate, so none can be trusted.", "Correct the problems named."
        )
    if not obeying:
        least = min(sound, key=lambda m: m["sign_violations"])
        return _said(
            None,
            f"No model can be trusted: each breaks the signs, {least['name']} least, in "
            f"{least['sign_violations']:.1%} of cases.",
            "Check the signs and the data, or add a monotone model, which obeys them by "
            "construction.",
        )
    return _by_prediction(sound, obeying, difference) if difference else _by_fit(obeying)


def _said(best: Record | None, *sentences: str) -> Record:
    return {"best": best and best["name"], "reason": " ".join(filter(None, sentences))}


def _by_fit(obeying: list[Record]) -> Record:
    ranked = [m for m in obeying if m["aic"] is not None and m["family"] != "mixed"]
    caution = (
        "No cases were held out, and in-sample fit flatters networks: use folds before you trust "
        "one."
    )
    if not ranked:
        return _said(None, "These models cannot be ranked by AIC.", caution)
    best = min(ranked, key=lambda m: m["aic"])
    return _said(
        best,
        f"{best['name']} has the lowest AIC ({best['aic']:.1f}) of the models that AIC can rank "
        "and that break no sign.",
        caution,
    )


def _by_prediction(sound: list[Record], obeying: list[Record], difference: Difference) -> Record:
    def loss(model: Record) -> float:
        return float(model["held_out"]["log_loss"])

    def beats(rival: Record, model: Record) -> bool:
        mean, error = difference(model["name"], rival["name"])
        return mean > max(_ONE_SIDED * error, 1e-9)

    best = next(m for m in obeying if not any(beats(rival, m) for rival in obeying))
    name, simplest, lowest = best["name"], obeying[0], min(obeying, key=loss)
    who = "no other model" if len(sound) == len(obeying) else "no model that obeys the signs"
    first = (
        f"Use {name}: {who} predicts unseen cases clearly better, and it is the simplest of which "
        "that is true."
    )
    if len(obeying) == 1:
        first = (
            f"Use {name}: it is the only model here that "
            f"{'has an estimate' if len(sound) == 1 else 'obeys the signs'}."
        )
    second = f"Its held-out log-loss is {loss(best):.4f}"
    if best is not simplest:
        second += f", against {loss(simplest):.4f} for {simplest['name']}"
    if best is not lowest:
        second += f"; the {loss(lowest):.4f} of {lowest['name']} is lower only within chance"
    breaking = sorted((m for m in sound if m not in obeying and loss(m) < loss(best)), key=loss)
    third = ""
    if breaking:
        rival = breaking[0]
        how = "better" if beats(rival, best) else "a little better, within chance"
        third = (
            f"The model {rival['name']} predicts {how} ({loss(rival):.4f}), but breaks the signs "
            f"in {rival['sign_violations']:.1%} of cases"
        )
        others = [m["name"] for m in breaking[1:]]
        third += (
            f"; {listing(others)} also {'breaks' if len(others) == 1 else 'break'} them."
            if others
            else "."
        )
    return _said(best, first, f"{second}.", third)
