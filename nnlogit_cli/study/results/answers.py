"""Adds `answers` to a comparison: each model's figures, joined and judged."""

import math
from dataclasses import replace

from nnlogit_cli.analysis.answers import sentences
from nnlogit_cli.analysis.answers.causes import Causes
from nnlogit_cli.analysis.answers.judging import answer_of
from nnlogit_cli.analysis.answers.results import Answer
from nnlogit_cli.analysis.comparison.verdict import obeys_signs
from nnlogit_cli.analysis.estimability import arbitrary_coefficient, has_arbitrary_coefficients
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.analysis.ratios.ratios import ratios
from nnlogit_cli.estimation.flexible.substitution import with_logit_substitution
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.flexible_fits import flexible_fit
from nnlogit_cli.study.results.answer_figures import Figures, Questions, ratio_figures


def with_answers(fitted: Fitted) -> Fitted:
    """Add the recommended model's answers, and the verdict's sentences on them."""
    verdict = fitted.result.verdict
    answers = _answers(fitted, fitted.result.best)
    if verdict and answers:
        verdict = replace(verdict, reason=f"{verdict.reason} {sentences.summary(answers)}")
    result = replace(fitted.result, answers=answers, verdict=verdict)
    new_notes = [note for note in fitted.study.notes if note not in result.header.notes]
    return replace(fitted, result=result.with_notes(*new_notes))


def _answers(fitted: Fitted, best: str | None) -> list[Answer]:
    """Return the answers of the model `best` or, if none is recommended, of the flexible logit."""
    study = fitted.study
    questions = Questions(study)
    models = [model for model in fitted.result.models if model.name in fitted.fits]
    figures = {}
    for model in models:
        figures[model.name] = ratio_figures(model.ratios, study.dataset.spec)
        figures[model.name] |= questions.figures(_without_intervals(fitted.fits[model.name]))
    generalised = best or next(iter(figures), None)  # whose variables and nests the flexible has
    if generalised is None or not figures[generalised]:
        return []

    fit = fitted.fits[generalised]
    flexible = flexible_fit(study, (generalised, None), fit)
    if isinstance(flexible, Fit):
        # Where coefficients differ between people, their median ratio is not the flexible logit's.
        has_other_ratios = best and fit.model.mixture and not fit.model.utility.is_chosen_by_data
        of_flexible = _flexible_figures(flexible, questions, with_ratios=not has_other_ratios)
    elif best:
        study.note(f"The intervals of the answers assume the form of {best}, since {flexible}.")
        of_flexible = {}
        figures[best] |= questions.figures(fit)
    else:
        return []

    credible = [model.name for model in models if obeys_signs(model.sign_violations or 0)]
    causes = Causes(study.dataset.data.sample(study.training))
    answers = []
    of_best = figures[best] if best else of_flexible
    if best and has_arbitrary_coefficients(fit):  # so it may lack some figures
        blank = {name: replace(figure, estimate=math.nan) for name, figure in of_flexible.items()}
        of_best = blank | of_best
    for name, figure in of_best.items():
        has_no_interval = not figure.interval and name not in of_flexible
        if has_no_interval and of_flexible and name.startswith("wtp["):
            continue  # the worth of a constant, which means something else in each form
        by_model = {model: each[name].estimate for model, each in figures.items() if name in each}
        answer = answer_of(figure, of_flexible.get(name), by_model, credible)
        if math.isnan(answer.estimate):
            answer = replace(answer, reason=f"{best} would need {arbitrary_coefficient(fit)}")
        elif not answer.measured:
            reason = "it has no interval" if math.isnan(answer.low) else causes.of(figure)
            answer = replace(answer, reason=reason)
        answers.append(answer)
    return answers


def _flexible_figures(flexible: Fit, questions: Questions, with_ratios: bool) -> Figures:
    """Return those of the flexible logit's figures that have intervals."""
    study = questions.study
    spec = study.dataset.spec
    figures = questions.figures(flexible)
    if with_ratios and (spec.ratios or spec.wtp):
        cases = study.dataset.sample(study.training)
        marginals = MarginalUtilities(with_logit_substitution(flexible), cases)
        figures |= ratio_figures(ratios(marginals), spec)
    return {name: figure for name, figure in figures.items() if not math.isnan(figure.low)}


def _without_intervals(fit: Fit) -> Fit:
    """Return the fit with only its classical covariance, which shows what is not estimable."""
    covariances = {kind: matrix for kind, matrix in fit.covariances.items() if kind == "classic"}
    return replace(fit, covariances=covariances)
