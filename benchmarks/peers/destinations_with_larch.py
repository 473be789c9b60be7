"""larch on its numba engine: the model of benchmarks/destinations.py, with its own size term."""

import json
import sys
import time
from pathlib import Path

import larch
import numpy as np
import pandas as pd
import xarray as xr


def build_model(folder: Path) -> larch.Model:
    """With attributes by case and alternative, the form larch computes fastest on."""
    names = ("tours", "households", "zones", "distances")
    tours, households, zones, pairs = (pd.read_csv(folder / f"{name}.csv") for name in names)
    tours = tours.merge(households)
    matrix = pairs.pivot(index="origin", columns="destination", values="distance")
    distance = matrix.loc[tours.home, zones.zone].to_numpy()
    arrays = {"distance": distance, "by_income": distance * np.log(tours[["income"]].to_numpy())}
    arrays |= {name: np.tile(zones[name], (len(tours), 1)) for name in ("shops", "offices")}
    dataset = xr.Dataset(
        {name: (("case", "alt"), values) for name, values in arrays.items()}
        | {"went": ("case", tours.went.to_numpy())},
        coords={"case": np.arange(len(tours)), "alt": zones.zone.to_numpy()},
    )
    data = larch.Dataset.construct(dataset, caseid="case", alts="alt")
    model = larch.Model(data, compute_engine="numba")
    model.choice_co_code = "went"
    model.availability_any = True
    model.utility_ca = larch.PX("distance") + larch.PX("by_income")
    model.quantity_ca = larch.PX("shops") + larch.PX("offices")
    model.quantity_scale = larch.P("theta")
    model.lock_value("shops", 0)
    return model


def main() -> None:
    """Fit, and print the CPU seconds of the fit."""
    model = build_model(Path(sys.argv[1]))
    model.loglike()  # loads the compiled code and arranges the data: not counted as the fit
    start = time.process_time()
    result = model.maximize_loglike(quiet=True)
    model.calculate_parameter_covariance()
    found = {"seconds": time.process_time() - start, "log_likelihood": float(result.loglike)}
    theta = dict(zip(model.pnames, model.pvals, strict=True))["theta"]
    print(f"\n{json.dumps(found | {'theta': float(theta)})}")


if __name__ == "__main__":
    main()
