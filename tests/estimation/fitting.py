import numpy as np
import yaml

from nnlogit_cli import api
from tests.helpers import by_name


def example(path):
    spec = yaml.safe_load(path.read_text())
    spec["data"]["path"] = str(path.parent / spec["data"]["path"])
    return spec


def fit(spec, frame=None, **settings):
    """One model's record, with its coefficients by name."""
    spec = spec | {"models": {"m": {"utility": "linear"} | settings}}
    [record] = api.fit(spec, frame, jobs=1).record["models"]
    return record | {"coefficients": by_name(record["coefficients"])}


def column(record, key="estimate"):
    return np.array([coefficient[key] for coefficient in record["coefficients"].values()])


def assert_recovers(record, truth, errors=3.5):
    for name, value in truth.items():
        found = record["coefficients"][name]
        assert abs(found["estimate"] - value) < errors * found["se"], (name, found)
