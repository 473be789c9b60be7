import pytest

from nnlogit_cli import api
from tests.analysis.by_hand import KINDS, SIGNS, VALUE_OF_TIME
from tests.helpers import trips, trips_spec


@pytest.fixture(scope="session")
def every_kind():
    """Some trips, and a fit of each kind of model to them."""
    frame = trips(240, repeats=4)
    spec = trips_spec({"respondent": "person"}, models=KINDS, signs=SIGNS, ratios=VALUE_OF_TIME)
    return frame, api.fit(spec, frame, jobs=1)
