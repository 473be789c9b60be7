from nnlogit_cli.data.survey import Reading, read_survey
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.selection import select


def build(spec, frame, settings):
    """An unfitted model, and the data that it was built on."""
    spec = build_spec(spec | {"models": {"m": settings}})
    data = read_survey(spec, Reading(frame, ["m"])).data
    return Model.build(select(spec)[0], data), data
