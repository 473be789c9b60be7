"""Chooses the model to use, and explains the choice in sentences.

A model is eligible if it obeys the signs and its gain does not rest on leakage. The best is the
simplest eligible model that no other predicts significantly better.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from nnlogit_cli.analysis.comparison.hypothesis_tests import PairedDifference
from nnlogit_cli.records import Hidden, record
from nnlogit_cli.text import listing

_TOLERATED_VIOLATIONS = 0.01  # a model may break the signs in this share of the cases
_ROUNDING = 1e-9  # losses that differ by less are equal
_IN_SAMPLE = (
    "No cases were held out, and in-sample fit flatters networks: use folds before you trust one."
)


@record
class Verdict:
    best: str | None  # by the panel log-loss of held-out respondents, or else by AIC
    best_by_choice: str | None = None  # by the cross-sectional log-loss of held-out cases
    reason: str
    for_shares: Hidden[str | None] = None  # a model that beats `best` on single choices


@dataclass(frozen=True)
class Candidate:
    """A model that has an estimate."""

    name: str
    complexity: tuple[float, int]  # that of its kind of model, and then its number of parameters
    violations: float = 0.0  # the share of cases that break a sign
    violations_by_attribute: Mapping[str, float] = field(default_factory=dict)
    caveats: Sequence[str] = ()  # sentences that the verdict adds if it recommends the model

    @property
    def obeys_signs(self) -> bool:
        return obeys_signs(self.violations)


def obeys_signs(violations: float) -> bool:
    """Return whether a model that breaks a sign in this share of the cases counts as obeying."""
    return violations <= _TOLERATED_VIOLATIONS


@dataclass(frozen=True)
class Criterion:
    """A loss by which models are ranked, with the paired test of a difference if there is one."""

    losses: Mapping[str, float]  # of the models that it can rank
    difference: Callable[[str, str], PairedDifference] | None = None

    def loss(self, model: Candidate) -> float:
        return self.losses[model.name]

    def beats(self, rival: Candidate, model: Candidate) -> bool:
        """Return whether the rival's loss is significantly lower. With no test, any gap counts."""
        if self.loss(rival) > self.loss(model) - _ROUNDING:
            return False
        return not self.difference or self.difference(model.name, rival.name).is_positive


@dataclass(frozen=True)
class HeldOutLosses:
    panel: Criterion  # the panel log-loss: of each respondent's choices together
    cross_sectional: Criterion  # the cross-sectional log-loss: of each choice alone
    equal_shares: float  # the log-loss of the null model


@dataclass(frozen=True)
class LeakageCheck:
    """Something in the data that lets a model look better than it is."""

    statement: str  # tells the user what was found
    cause: str = ""  # completes "The gain rests on ..."
    exposed: Collection[str] = ()  # the models that can exploit it
    retest: Callable[[str], float | None] = lambda name: None  # a model's loss without the leak


def by_prediction(
    models: Sequence[Candidate], held_out: HeldOutLosses, checks: Sequence[LeakageCheck] = ()
) -> Verdict:
    """Choose the simplest eligible model that no other beats on the held-out cases."""
    panel = held_out.panel
    tested = _simplest_first([m for m in models if m.name in panel.losses])
    if refusal := _why_none_can_be_trusted(models, tested):
        return _verdict([refusal, *(check.statement for check in checks)])
    eligible, warnings = _without_leakage([m for m in tested if m.obeys_signs], panel, checks)
    best = _simplest_unbeaten(eligible, panel, held_out.equal_shares)
    by_choice = _simplest_unbeaten(eligible, held_out.cross_sectional, held_out.equal_shares)
    if not best:
        lowest = min(eligible, key=panel.loss)
        refusal = (
            f"No model can be trusted: equal shares predict unseen cases better "
            f"({held_out.equal_shares:.4f}) than {lowest.name} ({panel.loss(lowest):.4f}). Use "
            "fewer parameters, or other variables."
        )
        return _verdict([refusal, *warnings], by_choice=by_choice)
    sentences = [
        f"Use {best.name}: {_why_best(tested, eligible)}.",
        _sentence_on_losses(best, eligible, held_out),
        *best.caveats,
    ]
    for_shares = _better_for_single_choices(best, by_choice, eligible, held_out.cross_sectional)
    if for_shares:
        sentences.append(
            f"For single choices, and so for forecasting shares, {for_shares.name} is clearly "
            f"better ({held_out.cross_sectional.loss(for_shares):.4f} against "
            f"{held_out.cross_sectional.loss(best):.4f})."
        )
    sentences.append(_sentence_on_wrong_signs(best, tested, panel))
    verdict = _verdict(sentences + warnings, best, by_choice)
    return replace(verdict, for_shares=for_shares.name if for_shares else None)


def by_aic(
    models: Sequence[Candidate], aic: Criterion, checks: Sequence[LeakageCheck] = ()
) -> Verdict:
    """Choose the eligible model with the lowest AIC, for when no cases were held out."""
    models = _simplest_first(models)
    statements = [check.statement for check in checks]
    if refusal := _why_none_can_be_trusted(models, models):
        return _verdict([refusal, *statements])
    obeying = [m for m in models if m.obeys_signs]
    ranked = [m for m in obeying if m.name in aic.losses]
    if not ranked:
        subject = "These models" if obeying == models else "The models that obey the signs"
        return _verdict([f"{subject} cannot be ranked by AIC.", _IN_SAMPLE, *statements])
    eligible, warnings = _without_leakage(ranked, aic, checks)
    best = min(eligible, key=aic.loss)
    conditions = []
    if ranked != obeying:
        conditions.append("that AIC can rank")
    if obeying != models:
        conditions.append("that obey the signs")
    if eligible != ranked:
        conditions.append("that can be credited")
    among = f" of the models {listing(conditions)}" if conditions else ""
    sentences = [f"{best.name} has the lowest AIC ({aic.loss(best):.1f}){among}.", *best.caveats]
    sentences += [f"The model {m.name} {_violations(m)}." for m in models if not m.obeys_signs]
    return _verdict([*sentences, _IN_SAMPLE, *warnings], best)


def _verdict(
    sentences: list[str], best: Candidate | None = None, by_choice: Candidate | None = None
) -> Verdict:
    return Verdict(
        best=best.name if best else None,
        best_by_choice=by_choice.name if by_choice else None,
        reason=" ".join(filter(None, sentences)),
    )


def _simplest_first(models: Sequence[Candidate]) -> list[Candidate]:
    return sorted(models, key=lambda model: model.complexity)


def _without_leakage(
    models: list[Candidate], criterion: Criterion, checks: Sequence[LeakageCheck]
) -> tuple[list[Candidate], list[str]]:
    """Return the models that pass every check, and sentences on the checks and their failures."""
    sentences = []
    for check in checks:
        failed = [m.name for m in models if _gains_by_leakage(m, models, criterion, check)]
        sentences.append(check.statement)
        if failed:
            subject = "it is" if len(failed) == 1 else "they are"
            sentences.append(
                f"The gain of {listing(failed)} rests on {check.cause}, so {subject} set aside."
            )
        models = [m for m in models if m.name not in failed]
    return models, sentences


def _gains_by_leakage(
    model: Candidate, models: list[Candidate], criterion: Criterion, check: LeakageCheck
) -> bool:
    """Return whether its lead on a simpler or unexposed model is more than halved in the retest."""
    if model.name not in check.exposed:
        return False
    for rank, rival in enumerate(models):
        is_simpler = rank < models.index(model)
        is_exposed = rival.name in check.exposed
        if (is_simpler or not is_exposed) and criterion.beats(model, rival):
            lead = criterion.loss(rival) - criterion.loss(model)
            model_loss = check.retest(model.name)
            rival_loss = check.retest(rival.name) if is_exposed else criterion.loss(rival)
            if model_loss is None or rival_loss is None or rival_loss - model_loss < lead / 2:
                return True
    return False


def _simplest_unbeaten(
    models: list[Candidate], criterion: Criterion, highest_loss: float
) -> Candidate | None:
    """Return the first model that no other beats, and whose loss is at most `highest_loss`.

    A noisy model can be unbeaten though it is poor, so it must also be no worse than a simpler one.
    """
    for model in models:
        if criterion.loss(model) <= highest_loss + _ROUNDING:
            if not any(criterion.beats(rival, model) for rival in models):
                return model
            highest_loss = criterion.loss(model)
    return None


def _better_for_single_choices(
    best: Candidate, by_choice: Candidate | None, models: list[Candidate], choices: Criterion
) -> Candidate | None:
    """Return a model that beats the best on single choices, if any does: `by_choice` if it can."""
    better = [model for model in models if choices.beats(model, best)]
    return by_choice if by_choice in better else min(better, key=choices.loss, default=None)


def _why_none_can_be_trusted(models: Sequence[Candidate], tested: list[Candidate]) -> str | None:
    if not tested:
        qualifier = " that could be tested" if models else ""
        return (
            f"No model has an estimate{qualifier}, so none can be trusted. Correct the problems "
            "named."
        )
    if any(model.obeys_signs for model in tested):
        return None
    closest = min(tested, key=lambda model: model.violations)
    subject = closest.name
    if len(tested) > 1:
        subject = f"each breaks the signs. The closest, {closest.name},"
    return (
        f"No model can be trusted: {subject} {_violations(closest)}. Check the signs and the data, "
        "or add a monotone model, which obeys them by construction."
    )


def _why_best(tested: list[Candidate], eligible: list[Candidate]) -> str:
    obeying_count = sum(model.obeys_signs for model in tested)
    conditions = []
    if obeying_count < len(tested):
        conditions.append("obeys the signs")
    if len(eligible) < obeying_count:
        conditions.append("can be credited")
    if len(eligible) == 1:
        return f"it is the only model here that {listing(conditions or ['has an estimate'])}"
    none = f"no model that {listing(conditions)}" if conditions else "no other model"
    return f"{none} predicts unseen cases clearly better, and no simpler one predicts them as well"


def _sentence_on_losses(best: Candidate, models: list[Candidate], held_out: HeldOutLosses) -> str:
    loss = held_out.panel.loss
    simplest = models[0]
    lowest = min(models, key=loss)
    is_panel = any(abs(loss(m) - held_out.cross_sectional.loss(m)) > _ROUNDING for m in models)
    measure = "log-loss on whole respondents" if is_panel else "log-loss"
    sentence = f"Its held-out {measure} is {loss(best):.4f}"
    if best is not simplest:
        sentence += f", against {loss(simplest):.4f} for {simplest.name}"
    if f"{loss(lowest):.4f}" != f"{loss(best):.4f}":
        sentence += f"; the {loss(lowest):.4f} of {lowest.name} is lower only within chance"
    return f"{sentence}."


def _sentence_on_wrong_signs(best: Candidate, models: list[Candidate], criterion: Criterion) -> str:
    """Name the models that predict better or are simpler, but break the signs. It may be empty."""
    loss = criterion.loss
    better = sorted((m for m in models if not m.obeys_signs and loss(m) < loss(best)), key=loss)
    clearly_better = [m for m in better if criterion.beats(m, best)]
    slightly_better = [m for m in better if m not in clearly_better]
    simpler = [m for m in models[: models.index(best)] if not m.obeys_signs and m not in better]
    if not better and not simpler:
        return ""
    first, *others = clearly_better + slightly_better + simpler
    degree = "better" if clearly_better else "a little better, within chance"
    merit = f"predicts {degree} ({loss(first):.4f})" if better else "is simpler"
    sentence = f"The model {first.name} {merit}, but {_violations(first)}"
    if others:
        verb = "breaks" if len(others) == 1 else "break"
        sentence += f"; {listing(map(_name_with_attributes, others))} also {verb} the signs"
    return f"{sentence}."


def _violated_attributes(model: Candidate) -> list[str]:
    """Return the attributes to blame, worst first: those that alone rule it out, or else all."""
    shares = model.violations_by_attribute
    worst_first = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
    return [name for name in worst_first if shares[name] > _TOLERATED_VIOLATIONS] or worst_first


def _name_with_attributes(model: Candidate) -> str:
    names = _violated_attributes(model)
    return f"{model.name} ({listing(names, 3)})" if names else model.name


def _violations(model: Candidate) -> str:
    """Return a phrase such as `breaks the sign of cost in 4.0% of cases`."""
    names = _violated_attributes(model)
    signs = "sign" if len(names) == 1 else "signs"
    if names:
        signs += f" of {listing(names, 4)}"
    return f"breaks the {signs} in {model.violations:.1%} of cases"
