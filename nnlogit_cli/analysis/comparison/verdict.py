"""Which model to trust, and why, in plain sentences."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from nnlogit_cli.analysis.comparison.hypothesis_tests import PairedDifference
from nnlogit_cli.records import Hidden, record
from nnlogit_cli.text import listing

TOLERATED_VIOLATIONS = 0.01
_ROUNDING = 1e-9
_IN_SAMPLE = (
    "No cases were held out, and in-sample fit flatters networks: use folds before you trust one."
)


@record
class Verdict:
    best: str | None  # judged on whole respondents
    best_by_choice: str | None = None  # judged on single choices; None where none were held out
    reason: str
    for_shares: Hidden[str | None] = None  # one that is clearly better for single choices


@dataclass(frozen=True)
class Candidate:
    """A model that has an estimate."""

    name: str
    complexity: tuple[float, int]  # of its kind, and then its number of parameters
    violations: float = 0.0  # the share of cases that break a sign
    violations_by_attribute: Mapping[str, float] = field(default_factory=dict)

    @property
    def obeys(self) -> bool:
        return self.violations <= TOLERATED_VIOLATIONS


@dataclass(frozen=True)
class Criterion:
    """A loss by which models are ranked."""

    losses: Mapping[str, float]  # of the models that it can rank
    difference: Callable[[str, str], PairedDifference] | None = None  # None: any gap is clear

    def loss(self, model: Candidate) -> float:
        return self.losses[model.name]

    def beats(self, rival: Candidate, model: Candidate) -> bool:
        if self.loss(rival) > self.loss(model) - _ROUNDING:
            return False
        return not self.difference or self.difference(model.name, rival.name).is_positive


@dataclass(frozen=True)
class HeldOutLosses:
    people: Criterion  # of each respondent's choices together
    choices: Criterion  # of each choice alone
    equal_shares: float


@dataclass(frozen=True)
class LeakageCheck:
    """Something in the data that lets a model look better than it is."""

    statement: str
    cause: str = ""  # what a gain may rest on
    exposed: Collection[str] = ()  # the models that can use it
    retest: Callable[[str], float | None] = lambda name: None  # a model's loss where it cannot


def by_prediction(
    models: Sequence[Candidate], held_out: HeldOutLosses, doubts: Sequence[LeakageCheck] = ()
) -> Verdict:
    """Of the models that obey the signs, the simplest that none of them beats on unseen cases."""
    people = held_out.people
    tested = _simplest_first([m for m in models if m.name in people.losses])
    if refusal := _none_to_trust(models, tested):
        return _said(None, None, refusal, *(doubt.statement for doubt in doubts))
    credited, warnings = _credited([m for m in tested if m.obeys], people, doubts)
    best = _simplest_unbeaten(credited, people, held_out.equal_shares)
    by_choice = _simplest_unbeaten(credited, held_out.choices, held_out.equal_shares)
    if not best:
        lowest = min(credited, key=people.loss)
        reason = (
            f"No model can be trusted: equal shares predict unseen cases better "
            f"({held_out.equal_shares:.4f}) than {lowest.name} ({people.loss(lowest):.4f}). Use "
            "fewer parameters, or other variables."
        )
        return _said(None, by_choice, reason, *warnings)
    other = _better_for_single_choices(best, by_choice, credited, held_out.choices)
    verdict = _said(
        best,
        by_choice,
        f"Use {best.name}: {_why(tested, credited)}.",
        _losses(best, credited, held_out),
        _for_shares(other, best, held_out.choices) if other else "",
        _better_but_breaking(best, tested, people),
        *warnings,
    )
    return replace(verdict, for_shares=other.name if other else None)


def by_aic(
    models: Sequence[Candidate], aic: Criterion, doubts: Sequence[LeakageCheck] = ()
) -> Verdict:
    """Where no cases were held out."""
    models, statements = _simplest_first(models), [doubt.statement for doubt in doubts]
    if refusal := _none_to_trust(models, models):
        return _said(None, None, refusal, *statements)
    obeying = [m for m in models if m.obeys]
    if not (ranked := [m for m in obeying if m.name in aic.losses]):
        which = "These models" if obeying == models else "The models that obey the signs"
        return _said(None, None, f"{which} cannot be ranked by AIC.", _IN_SAMPLE, *statements)
    credited, warnings = _credited(ranked, aic, doubts)
    best = min(credited, key=aic.loss)
    limits = ["that AIC can rank"] * (ranked != obeying)
    limits += ["that obey the signs"] * (obeying != models)
    limits += ["that can be credited"] * (credited != ranked)
    among = f" of the models {listing(limits)}" if limits else ""
    breaking = [f"The model {m.name} {_breaks(m)}." for m in models if not m.obeys]
    lowest = f"{best.name} has the lowest AIC ({aic.loss(best):.1f}){among}."
    return _said(best, None, lowest, *breaking, _IN_SAMPLE, *warnings)


def _said(best: Candidate | None, by_choice: Candidate | None, *sentences: str) -> Verdict:
    return Verdict(
        best=best.name if best else None,
        best_by_choice=by_choice.name if by_choice else None,
        reason=" ".join(filter(None, sentences)),
    )


def _simplest_first(models: Sequence[Candidate]) -> list[Candidate]:
    return sorted(models, key=lambda model: model.complexity)


def _none_to_trust(models: Sequence[Candidate], tested: list[Candidate]) -> str | None:
    if not tested:
        which = " that could be tested" if models else ""
        return (
            f"No model has an estimate{which}, so none can be trusted. Correct the problems named."
        )
    if any(model.obeys for model in tested):
        return None
    least = min(tested, key=lambda model: model.violations)
    who = f"each breaks the signs. The closest, {least.name}," if len(tested) > 1 else least.name
    return (
        f"No model can be trusted: {who} {_breaks(least)}. Check the signs and the data, or add a "
        "monotone model, which obeys them by construction."
    )


def _credited(
    models: list[Candidate], criterion: Criterion, doubts: Sequence[LeakageCheck]
) -> tuple[list[Candidate], list[str]]:
    """The models whose gains stand up to the doubts, and what to say of the others."""
    sentences = []
    for doubt in doubts:
        failed = [m.name for m in models if any(_unearned_gains(m, models, criterion, doubt))]
        sentences.append(doubt.statement)
        if failed:
            subject = "it is" if len(failed) == 1 else "they are"
            sentences.append(
                f"The gain of {listing(failed)} rests on {doubt.cause}, so {subject} set aside."
            )
        models = [m for m in models if m.name not in failed]
    return models, sentences


def _unearned_gains(
    model: Candidate, models: list[Candidate], criterion: Criterion, doubt: LeakageCheck
) -> Iterator[Candidate]:
    """The simpler or unexposed models that it beats by a gap of which a retest keeps under half."""
    if model.name not in doubt.exposed:
        return
    for k, other in enumerate(models):
        is_exposed = other.name in doubt.exposed
        if (k < models.index(model) or not is_exposed) and criterion.beats(model, other):
            own = doubt.retest(model.name)
            theirs = doubt.retest(other.name) if is_exposed else criterion.loss(other)
            gain = criterion.loss(other) - criterion.loss(model)
            if own is None or theirs is None or theirs - own < gain / 2:
                yield other


def _simplest_unbeaten(
    models: list[Candidate], criterion: Criterion, ceiling: float
) -> Candidate | None:
    """A wide interval keeps a model unbeaten, so it must also be no worse than what is simpler."""
    for model in models:
        if criterion.loss(model) <= ceiling + _ROUNDING:
            if not any(criterion.beats(rival, model) for rival in models):
                return model
            ceiling = criterion.loss(model)
    return None


def _why(tested: list[Candidate], credited: list[Candidate]) -> str:
    limits = ["obeys the signs"] * (not all(m.obeys for m in tested))
    limits += ["can be credited"] * (len(credited) < sum(m.obeys for m in tested))
    if len(credited) == 1:
        return f"it is the only model here that {listing(limits or ['has an estimate'])}"
    who = f"no model that {listing(limits)}" if limits else "no other model"
    return f"{who} predicts unseen cases clearly better, and no simpler one predicts them as well"


def _losses(best: Candidate, models: list[Candidate], held_out: HeldOutLosses) -> str:
    loss = held_out.people.loss
    simplest, lowest = models[0], min(models, key=loss)
    is_panel = any(abs(loss(m) - held_out.choices.loss(m)) > _ROUNDING for m in models)
    sentence = f"Its held-out log-loss{' on whole respondents' * is_panel} is {loss(best):.4f}"
    if best is not simplest:
        sentence += f", against {loss(simplest):.4f} for {simplest.name}"
    if f"{loss(lowest):.4f}" != f"{loss(best):.4f}":
        sentence += f"; the {loss(lowest):.4f} of {lowest.name} is lower only within chance"
    return f"{sentence}."


def _better_for_single_choices(
    best: Candidate, by_choice: Candidate | None, models: list[Candidate], choices: Criterion
) -> Candidate | None:
    better = [model for model in models if choices.beats(model, best)]
    return by_choice if by_choice in better else min(better, key=choices.loss, default=None)


def _for_shares(other: Candidate, best: Candidate, choices: Criterion) -> str:
    return (
        f"For single choices, and so for forecasting shares, {other.name} is clearly better "
        f"({choices.loss(other):.4f} against {choices.loss(best):.4f})."
    )


def _better_but_breaking(best: Candidate, models: list[Candidate], criterion: Criterion) -> str:
    """Of the models that would have been preferred but for their signs."""
    loss, simpler = criterion.loss, models[: models.index(best)]
    better = sorted((m for m in models if not m.obeys and loss(m) < loss(best)), key=loss)
    clearly = [m for m in better if criterion.beats(m, best)]
    breaking = [*clearly, *(m for m in better if m not in clearly)]
    breaking += [m for m in simpler if not m.obeys and m not in better]
    if not breaking:
        return ""
    first, *others = breaking
    how = "better" if clearly else "a little better, within chance"
    merit = f"predicts {how} ({loss(first):.4f})" if better else "is simpler"
    sentence = f"The model {first.name} {merit}, but {_breaks(first)}"
    if others:
        named = [f"{m.name} ({listing(_broken(m), 3)})" if _broken(m) else m.name for m in others]
        sentence += f"; {listing(named)} also {'breaks' if len(others) == 1 else 'break'} the signs"
    return f"{sentence}."


def _broken(model: Candidate) -> list[str]:
    """The attributes to blame, worst first: those that would rule it out alone, or else all."""
    shares = model.violations_by_attribute
    worst_first = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
    return [name for name in worst_first if shares[name] > TOLERATED_VIOLATIONS] or worst_first


def _breaks(model: Candidate) -> str:
    names = _broken(model)
    which = f"sign{'s' * (len(names) > 1)} of {listing(names, 4)}" if names else "signs"
    return f"breaks the {which} in {model.violations:.1%} of cases"
