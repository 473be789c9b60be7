"""Opens a spec or a saved fit on cases that its models were not fitted to."""

from dataclasses import replace

from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.opening import PREDICT, Purpose, open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.saved.results import as_saved
from nnlogit_cli.study.sources import Source, open_source
from nnlogit_cli.study.study import Study


def open_on_cases(source: Source, options: Options, purpose: Purpose) -> tuple[Study, list[str]]:
    """Open a study that applies the models to `options.data`, if there are any such cases.

    A spec is then first fitted to its own file, and applied as a saved fit would be. The problems
    of any models that could not be fitted are returned too.
    """
    opened = open_source(source)
    if isinstance(opened, Saved) or options.data is None:
        return open_study(opened, options, purpose), []
    saved, options, problems = as_if_saved(opened, options, None)
    return open_study(saved, options, purpose), problems


def as_if_saved(spec: Spec, options: Options, data: object) -> tuple[Saved, Options, list[str]]:
    """Fit a spec to these data, or with None to its own file.

    Return the fits, the options that are left to apply, and the problems of any other models.
    """
    training_study = open_study(spec, replace(options, data=data, by=None), PREDICT)
    fits, problems = training_study.pooled_fits()
    options = replace(options, models=(), seed=None, folds=None, refit=False)
    return as_saved(training_study, fits, {}), options, problems
