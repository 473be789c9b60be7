"""Small surveys whose right answers are known."""

from pathlib import Path

import pytest

from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.errors import InputError
from nnlogit_cli.spec.load import build_spec

LONG = {"layout": "long", "case": "trip", "alternative": "mode", "choice": "took"}


def wide(data=None, **keys):
    """For the columns mode, t_bus and t_car."""
    base = {"alternatives": ["bus", "car"], "attributes": {"t": "t_{alt}"}}
    return base | keys | {"data": {"choice": "mode"} | (data or {})}


def long(data=None, **keys):
    """For the columns trip, mode, took and t."""
    return wide(LONG | (data or {}), **{"attributes": {"t": "t"}} | keys)


def read(source, spec, **reading):
    """`source` is a file's content, a path or a DataFrame. Content goes to the current folder."""
    if isinstance(source, str | bytes):
        Path("trips.csv").write_bytes(source.encode() if isinstance(source, str) else source)
        source = Path("trips.csv")
    return read_dataset(build_spec(spec), ReadOptions(source, **reading))


def problems(source, spec, **reading):
    with pytest.raises(InputError) as refusal:
        read(source, spec, **reading)
    return list(refusal.value.args)


def assert_says(messages, *expected):
    """One message for each tuple of words, and no others."""
    for words in expected:
        assert sum(all(word in m for word in words) for m in messages) == 1, (words, messages)
    assert len(messages) == len(expected), messages
