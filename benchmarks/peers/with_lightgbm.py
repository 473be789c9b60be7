"""LightGBM, tuned on a quarter of the training respondents or markets, on nnlogit's arrays."""

import json
import sys
from itertools import product

import lightgbm
import numpy as np

GRID = [
    {"num_leaves": leaves, "min_data_in_leaf": least, "feature_fraction": share}
    for leaves, least, share in product((4, 12, 31), (20, 100), (0.4, 0.8))
]
RISE = 0.1  # of a standard deviation: trees have no slope, so signs are judged on a small step


def tuned(
    inputs: np.ndarray, choice: np.ndarray, unit: np.ndarray, classes: int
) -> lightgbm.Booster:
    """The best settings and number of rounds, trained again on all these rows."""
    base = {"objective": "multiclass", "num_class": classes, "learning_rate": 0.05, "verbose": -1}
    aside = (np.random.default_rng(0).random(unit.max() + 1) < 0.25)[unit]
    trials = []
    for settings in GRID:
        inner = lightgbm.Dataset(inputs[~aside], choice[~aside])
        check = [inner.create_valid(inputs[aside], choice[aside])]
        stop = [lightgbm.early_stopping(40, verbose=False)]
        model = lightgbm.train(base | settings, inner, 3000, check, callbacks=stop)
        trials.append(
            (model.best_score["valid_0"]["multi_logloss"], model.best_iteration, settings)
        )
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(base | settings, lightgbm.Dataset(inputs, choice), rounds)


def probabilities(model: lightgbm.Booster, inputs: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Over the available alternatives."""
    p = model.predict(inputs) * available
    return p / p.sum(axis=1, keepdims=True)


def main() -> None:
    """Print the held-out log-loss and the share of held-out cases with a wrong sign."""
    data = dict(np.load(sys.argv[1]))
    losses, wrong = [], []
    for held in data["held_out"]:
        inputs, available = data["inputs"][held], data["available"][held]
        training = (data[key][~held] for key in ("inputs", "choice", "unit"))
        model = tuned(*training, available.shape[1])
        p, broken = probabilities(model, inputs, available), np.zeros(len(inputs), dtype=bool)
        for column, (owner, sign) in enumerate(zip(data["owner"], data["sign"], strict=True)):
            risen = inputs.copy()
            risen[:, column] += RISE * inputs[:, column].std()
            broken |= sign * (probabilities(model, risen, available) - p)[:, owner] < -1e-9
        losses += list(-np.log(p[np.arange(len(p)), data["choice"][held]]))
        wrong += list(broken)
    print(json.dumps([np.mean(losses), np.mean(wrong)]))


if __name__ == "__main__":
    main()
