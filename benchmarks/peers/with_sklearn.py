"""scikit-learn's MLP as the ANN: availability flags and characteristics in, choice out."""

import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from benchmarks.peers.task import read_task, report


def main() -> None:
    """Train for every epoch, with no early stop, and report."""
    task = read_task()
    characteristics = map(task.column, task.spec["characteristics"].values())
    inputs = scale(np.column_stack([task.available(), *characteristics]))
    network = MLPClassifier(
        hidden_layer_sizes=(task.model["nodes"],),
        activation="logistic",
        solver="adam",
        batch_size=task.model["batch"],
        max_iter=task.model["epochs"],
        n_iter_no_change=task.model["epochs"],
        random_state=1,
    )
    warnings.simplefilter("ignore", ConvergenceWarning)
    start = time.perf_counter()
    network.fit(inputs, task.choice)
    report(start, -log_loss(task.choice, network.predict_proba(inputs), normalize=False))


if __name__ == "__main__":
    main()
