import numpy as np

from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.selection import select


def build(spec, frame, settings):
    """An unfitted model, and the data that it was built on."""
    spec = build_spec(spec | {"models": {"m": settings}})
    data = read_dataset(spec, ReadOptions(frame, ["m"])).data
    return Model.build(select(spec)[0], data), data


def ranked(frame, seed=0):
    """`trips` with random ranks after the choice, some of them partial, and a worst choice."""
    random, modes = np.random.default_rng(seed), np.array([*"abcd"])
    keys = random.random((4, len(frame))) - (modes[:, None] == frame["mode"].to_numpy())
    keys[3, frame.has_d == 0] = np.inf
    ranks, offered = keys.argsort(axis=0).argsort(axis=0) + 1, 3 + frame.has_d.to_numpy()
    shown = np.where(ranks <= random.integers(1, offered + 1), ranks, np.nan)
    columns = {f"rank_{mode}": own for mode, own in zip(modes, shown, strict=True)}
    return frame.assign(worst=modes[(ranks == offered).argmax(axis=0)], **columns)
