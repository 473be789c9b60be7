"""larch on its numba engine: linear and nested logits."""

import time

import larch
import numpy as np
import xarray as xr

from benchmarks.peers.task import Task, read_task, report


def build_dataset(task: Task) -> larch.Dataset:
    """Attributes by case and alternative, the form larch computes fastest on."""
    arrays = {name: task.attribute(name) for name in task.spec["attributes"]}
    arrays |= {"chosen": task.chosen().astype(np.int8), "av": task.available().astype(np.int8)}
    dataset = xr.Dataset(
        {name: (("case", "alt"), values) for name, values in arrays.items()},
        coords={"case": np.arange(len(task.frame)), "alt": list(task.codes.values())},
    )
    return larch.Dataset.construct(dataset, caseid="case", alts="alt")


def build_model(task: Task) -> larch.Model:
    """The spec's utilities and nests."""
    model = larch.Model(build_dataset(task), compute_engine="numba")
    model.choice_ca_var = "chosen"
    model.availability_ca_var = "av"
    model.utility_ca = sum(larch.PX(name) for name in task.spec["attributes"])
    for name, code in task.codes.items():
        if name != task.spec["base"]:
            model.utility_co[code] = larch.P(f"asc_{name}")
    codes = task.codes
    for name, members in task.model.get("nests", {}).items():
        children = [codes[member] for member in members]
        codes[name] = model.graph.new_node(parameter=f"lambda_{name}", children=children, name=name)
    return model


def main() -> None:
    """Fit and report."""
    model = build_model(read_task())
    model.loglike()  # loads the compiled code and arranges the data: not counted as the fit
    start = time.perf_counter()
    # The default method. BHHH is quicker on small nested logits but diverged on 1,000,000 cases.
    result = model.maximize_loglike(quiet=True)
    model.calculate_parameter_covariance()
    report(start, result.loglike)


if __name__ == "__main__":
    main()
