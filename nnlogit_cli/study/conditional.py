"""Opens a study whose cases are predicted from each respondent's own choices."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Ints
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.simulator import Respondents
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.respondents.conditional import posterior_draws, with_posteriors
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels.first_choice import FirstChoice
from nnlogit_cli.spec.settings import Spec, Split
from nnlogit_cli.study.opening import Purpose, open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.other_cases import as_if_saved
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.sources import Source, open_source, spec_of
from nnlogit_cli.study.study import Study


@dataclass(frozen=True)
class Conditioning:
    """The choices that a study's predictions are conditional on."""

    study: Study  # each of its cases is faced by one of the respondents
    choices: Study  # of the same models, on the respondents' choices
    new_cases: Dataset  # as they were read, before any was put to every respondent
    origins: Ints  # the index among those of each of the study's cases
    problems: list[str]  # of any models that could not be fitted

    def applied_to(self, name: str, fit: Fit) -> Fit:
        """Return a fit that predicts each case from its respondent's posterior."""
        if fit.model.mixture:
            saved = self.choices.saved
            draws = posterior_draws(saved.fits[name] if saved else fit, self.choices.as_read.data)
            fit = with_posteriors(fit, draws, self.study.dataset.data)
        else:
            self.study.note(
                f"{name} has the same coefficients for everyone, so their choices change nothing."
            )
        return _by_first_choices(name, fit) if self.study.options.first_choices else fit


def open_conditional(source: Source, options: Options, purpose: Purpose) -> Conditioning:
    """Open the cases of `options.data`, or else the fit's own, with the respondents' choices.

    Those are in `options.choices`, or else in the fit's own data.
    """
    opened = open_source(source)
    spec = spec_of(opened)
    _require_respondents(spec)
    purpose = replace(purpose, in_blocks=False)
    is_spec_of_data = isinstance(opened, Spec) and not spec.data.path
    has_own_cases = options.data is None or options.same_data or is_spec_of_data
    if has_own_cases and options.choices is None:
        study = open_study(opened, options, purpose)
        return Conditioning(study, study, study.as_read, np.arange(len(study.as_read)), [])

    problems: list[str] = []
    own_data = options.data if has_own_cases else options.fitted_data
    if not isinstance(opened, Saved):
        opened, options, problems = as_if_saved(opened, options, own_data)
    choices = _open_choices(opened, options, own_data, purpose)
    respondents = Respondents(choices.as_read)
    if has_own_cases:  # the other file is all that there is to go by, so it gives the cases too
        return Conditioning(
            choices, choices, choices.as_read, np.arange(len(choices.as_read)), problems
        )
    study = open_study(opened, options, replace(purpose, supplied=respondents.examples()))
    new_cases = study.as_read.distinct_cases()
    if copied := new_cases.supplied_columns & set(purpose.copied_columns):
        raise InputError(f"--columns: {new_cases.cases.source} has no column {min(copied)}.")
    dataset, origins = respondents.facing(new_cases)
    if len(dataset) > len(new_cases):
        study.note(
            f"Each case that names no respondent is put to all {len(respondents.numbers):,} in "
            f"{choices.as_read.cases.source}."
        )
    if options.choices is None:  # such as that its file has changed since the fit
        study.notes.extend(choices.notes)
    study = replace(study, dataset=dataset, as_read=dataset)
    return Conditioning(study, choices, new_cases, origins, problems)


def _require_respondents(spec: Spec) -> None:
    if not spec.data.respondent:
        raise InputError(
            f"{spec.where('data', 'respondent')}: predictions from each person's own choices need "
            "the column that says whose they are. Name it, and fit again."
        )


def _open_choices(saved: Saved, options: Options, own_data: object, purpose: Purpose) -> Study:
    """Read the respondents' choices, with whichever further columns the new cases may lack."""
    is_other_file = options.choices is not None
    if is_other_file:  # nothing is held out of it, so it needs no column for that
        saved = replace(saved, spec=saved.spec.model_copy(update={"split": Split()}))
    options = replace(options, data=options.choices if is_other_file else own_data, same_data=True)
    study = open_study(saved, options, replace(purpose, may_lack_columns=True))
    if is_other_file:
        study.notes.clear()
    return study


def _by_first_choices(name: str, fit: Fit) -> Fit:
    model = fit.model
    if model.kernel.is_ordered:
        raise InputError(
            f"--first-choices: {name} is an ordered model, whose levels have no utilities. Choose "
            "other models with --models."
        )
    theta = np.delete(fit.theta, model.kernel_part)
    return replace(fit, model=replace(model, kernel=FirstChoice()), theta=theta, covariances={})
