"""`check`: what the spec makes of the data, and whether each model can be estimated."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.analysis.ranges import ranges
from nnlogit_cli.data.changes import worlds
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError, InputError, refuse
from nnlogit_cli.estimation import identification
from nnlogit_cli.estimation.classical import fit_classical
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities import Linear
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.study.saved import plain
from nnlogit_cli.study.setup import Study
from nnlogit_cli.text import listing

_NETWORKS = {
    "nn1": "NN logit I: one network for all alternatives, on",
    "nn2": "NN logit II: one network for all alternatives, on",
    "monotone": "a monotone network for each alternative, on",
    "ann": "one network with an output for each alternative, on the availability flags and",
}


def check_study(study: Study) -> Record:
    survey, data = study.survey, study.survey.data
    faults: list[str] = []
    for name, scenario in survey.spec.scenarios.items():
        try:
            deque(worlds(survey, name, scenario), maxlen=0)
        except InputError as error:
            faults += error.args
    training, models = data.sample(study.training), []
    for request in study.requests:
        try:
            models.append(_check_model(request, training))
        except InputError as error:
            faults += error.args
    problems = list(dict.fromkeys(problem for model in models for problem in model["problems"]))
    refuse(faults and faults + problems)
    chosen = np.bincount(
        data.choice[data.choice >= 0], data.count[data.choice >= 0], len(data.alternatives)
    )
    counts = [
        {
            "name": name,
            "code": code,
            "available": round(offered @ data.count),
            "chosen": round(times),
        }
        for name, code, offered, times in zip(
            data.alternatives, survey.spec.codes, data.available, chosen, strict=True
        )
    ]
    record = {"n": data.n, "counts": counts, "ranges": ranges(data)}
    return plain(study.header("check") | record | {"models": models, "problems": problems})


def _check_model(request: Request, data: ChoiceData) -> Record:
    model = Model.build(request, data)
    record = {
        "name": request.name,
        "utilities": dict(_written_out(request, model, data)),
        "problems": [],
        "not_estimable": [],
    }
    try:
        if isinstance(model.utility, Linear):
            fit = fit_classical(data, request)
            problems = [f"{request.where}: {fit.problem}"] if fit.problem else []
            return record | {"problems": problems, "not_estimable": fit.not_estimable}
        identification.require_lambdas(request, model, data)
        if model.utility.kind in ("nn1", "nn2"):
            identification.require_constants(request, data)
    except EstimationError as error:
        return record | {"problems": list(error.args)}
    return record


def _written_out(request: Request, model: Model, data: ChoiceData) -> Iterator[tuple[str, str]]:
    utility, settings = model.utility, request.settings
    if not isinstance(utility, Linear):
        features = [
            *(data.attributes[a] for a in utility.attributes),
            *(data.characteristics[c] for c in utility.characteristics),
        ]
        names = settings.inputs or dict.fromkeys(feature.variable for feature in features)
        yield "", f"{_NETWORKS[utility.kind]} {listing(names, 40)}"
        return
    for j, name in enumerate(data.alternatives):
        terms = [
            term.name
            if term.source == "constant"
            else f"b[{term.name}] * {term.feature(data).name}"
            for term in utility.terms
            if term.alternative == j or (term.alternative is None and data.defined[term.row, j])
        ]
        yield name, " + ".join(terms) or "0"
