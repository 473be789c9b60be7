"""Held-out log-loss, sign violations and time on public data, beside a tuned LightGBM."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import markdown, specs
from benchmarks.environments import LIGHTGBM, peer_command
from benchmarks.measure import NNLOGIT, succeeded
from benchmarks.paths import ROOT, work_file
from benchmarks.timer import Run, time_process
from nnlogit_cli.study.opening import open_study
from nnlogit_cli.study.options import Options

DATA = {"LPMC": specs.lpmc, "Swissmetro": specs.swissmetro_people, "ModeCanada": specs.modecanada}
MODELS = ("linear", "nn1", "ann", "monotone", "rivals")
RIVALS = {"utility": "monotone", "rivals": True}
HEADER = ("data", "model", "held-out log-loss", "sign violations", "seconds", "MB")


def lightgbm(spec: Path) -> Run:
    """On nnlogit's own arrays and split, so that both see the same rows and inputs."""
    study = open_study(spec, Options())
    data, path = study.dataset.data, work_file(f"{spec.stem}.npz")
    attributes, alternatives = np.nonzero(data.defined)
    np.savez(
        path,
        inputs=np.vstack([data.x[data.defined], data.z, data.available]).T,
        available=data.available.T,
        choice=data.choice,
        unit=data.split_units()[0],
        held_out=study.split.held_out,
        owner=alternatives,
        sign=[study.dataset.spec.sign(data.attributes[a].name) for a in attributes],
    )
    return succeeded(time_process([*peer_command(LIGHTGBM), path], 1800, {"PYTHONPATH": str(ROOT)}))


def with_rivals(spec: Path) -> Path:
    """The spec, with an entry for the one model that is no utility's default."""
    content = json.loads(spec.read_text())
    content["models"] = content.get("models", {}) | {"rivals": RIVALS}
    spec.write_text(json.dumps(content))
    return spec


def rows(name: str, spec: Path) -> Iterator[tuple[str, ...]]:
    """Seconds and memory are the whole process's, with all its folds and tuning."""
    for model in (*MODELS, LIGHTGBM.name):
        if model in MODELS:
            run = succeeded(
                time_process([NNLOGIT, "fit", spec, "--models", model, "--format", "json"])
            )
            [result] = json.loads(run.stdout)["models"]
            loss, wrong = result["held_out"]["log_loss"], result["sign_violations"]
        else:
            run = lightgbm(spec)
            loss, wrong = json.loads(run.stdout.splitlines()[-1])
        yield (
            name,
            model,
            f"{loss:.4f}",
            f"{wrong:.1%}",
            f"{run.seconds:.1f}",
            f"{run.megabytes:,.0f}",
        )


def main() -> None:
    """Print one table."""
    found = [row for name, spec in DATA.items() for row in rows(name, with_rivals(spec()))]
    print(markdown.table(HEADER, found))


if __name__ == "__main__":
    main()
