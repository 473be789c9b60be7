"""The specs that the benchmarks fit. nnlogit and every peer read the same file."""

import json
from pathlib import Path
from typing import Any

from benchmarks.paths import public_data, work_file
from benchmarks.simulation import FileType, Layout, Simulation, write

Settings = dict[str, Any]

LINEAR: Settings = {"utility": "linear"}
NN1: Settings = {"utility": "nn1", "nodes": 3, "penalty": 1}
ANN: Settings = {"utility": "ann", "nodes": 30, "epochs": 1000, "batch": 64}
POWER: Settings = {"start": 1, "lower": -3, "upper": 3}


def reference(name: str) -> Path:
    """A spec of the reference cases, which lie beside the public data."""
    return public_data("README.md").parents[1] / "reference" / "specs" / f"{name}.yaml"


def swissmetro() -> Path:
    """Commuting and business trips: the models linear, nested, crossed, boxcox and nn1."""
    spec = {
        "data": {
            "path": str(public_data("swissmetro.dat")),
            "choice": "CHOICE",
            "respondent": "ID",
            "keep": "CHOICE != 0 and (PURPOSE == 1 or PURPOSE == 3)",
        },
        "alternatives": {
            "train": {"code": 1, "available": "TRAIN_AV"},
            "sm": {"code": 2, "available": "SM_AV"},
            "car": {"code": 3, "available": "CAR_AV"},
        },
        "base": "sm",
        "attributes": {
            "time": {"train": "TRAIN_TT / 100", "sm": "SM_TT / 100", "car": "CAR_TT / 100"},
            "cost": {
                "train": "TRAIN_CO * (GA == 0) / 100",
                "sm": "SM_CO * (GA == 0) / 100",
                "car": "CAR_CO / 100",
            },
        },
        "models": {
            "linear": LINEAR,
            "nested": {**LINEAR, "nests": {"existing": ["train", "car"]}},
            "crossed": {
                **LINEAR,
                "cross_nested": True,
                "nests": {"existing": ["train", "car"], "public": ["train", "sm"]},
            },
            "boxcox": {
                "utility": "formula",
                "parameters": {"asc_{alt}": 0, "b_time": 0, "b_cost": 0, "power": POWER},
                "fixed": {"asc_sm": 0},
                "utilities": "asc_{alt} + b_time * boxcox(time, power) + b_cost * cost",
            },
            "nn1": NN1,
            "nn1_quick": {**NN1, "annealing": {"chains": 2}},
        },
    }
    return _save("swissmetro", spec)


def electricity() -> Path:
    """The models mixed, with six normal coefficients for each respondent, and classes."""
    attributes = ["pf", "cl", "loc", "wk", "tod", "seas"]
    random = dict.fromkeys(attributes, "normal")
    spec = {
        "data": {
            "path": str(public_data("electricity.csv")),
            "layout": "long",
            "case": "chid",
            "alternative": "alt",
            "choice": "choice",
            "respondent": "id",
        },
        "alternatives": [1, 2, 3, 4],
        "attributes": {name: name for name in attributes},
        "models": {
            "mixed": {**LINEAR, "constants": False, "random": random},
            "classes": {**LINEAR, "constants": False, "classes": 3},
        },
    }
    return _save("electricity", spec)


def tomato() -> Path:
    """The models mixed, with eight normal tastes, and classes, with four."""
    prices = "1: 0.99, 2: 1.49, 3: 1.99, 4: 2.49, 5: 2.99, 6: 3.49, 7: 3.99, 8: 4.99"
    attributes = {
        "price": f"map({{alt}}_x1, {{{prices}}})",
        **{f"label{level}": f"{{alt}}_x2 == {level}" for level in (2, 3)},
        **{f"origin{level}": f"{{alt}}_x3 == {level}" for level in (1, 2, 3)},
        "licence": "{alt}_x4 == 2",
    }
    model = {**LINEAR, "constants": ["none"]}
    spec = {
        "data": {"path": str(public_data("tomato.csv.gz")), "choice": "pref1", "respondent": "RID"},
        "alternatives": {
            "a1": {"code": 1},
            "a2": {"code": 2},
            "none": {"code": 3, "opt_out": True},
        },
        "attributes": attributes,
        "models": {
            "mixed": {**model, "random": dict.fromkeys([*attributes, "asc[none]"], "normal")},
            "classes": {**model, "classes": 4},
        },
    }
    return _save("tomato", spec)


def windmills() -> Path:
    """The model independent: seven random coefficients in WTP space, on simulated choices."""
    columns = ("farm2", "farm3", "height2", "height3", "redkite", "distance", "cost")
    data = {"choice": "choice", "respondent": "id_individual", "keep": "not missing(choice)"}
    random = dict.fromkeys(columns, "normal") | {"cost": "negative_lognormal"}
    spec = {
        "data": {"path": str(public_data("windmills.csv.gz")), **data},
        "alternatives": {"today": {"code": 1}, "a": {"code": 2}, "b": {"code": 3}},
        "attributes": {name: f"alt{{code}}_{name}" for name in columns},
        "models": {"independent": {**LINEAR, "space": "wtp", "random": random}},
    }
    return _save("windmills", spec)


def lpmc() -> Path:
    """London trips, tested on the last of three survey years."""
    transit = {
        "access": "access",
        "bus": "bus",
        "rail": "rail",
        "wait": "int_waiting",
        "walk": "int_walking",
    }
    attributes = {
        "time": {"walk": "dur_walking", "cycle": "dur_cycling", "drive": "dur_driving"},
        **{f"pt_{name}": {"pt": f"dur_pt_{column}"} for name, column in transit.items()},
        "changes": {"pt": "pt_n_interchanges"},
        "cost": {"pt": "cost_transit", "drive": "cost_driving_fuel"},
        "charge": {"drive": "cost_driving_con_charge"},
        "traffic": {"drive": "driving_traffic_percent"},
    }
    plain = [
        "distance",
        "age",
        "female",
        "driving_license",
        "car_ownership",
        "day_of_week",
        "start_time_linear",
    ]
    spec = {
        "data": {
            "path": str(public_data("lpmc.csv.gz")),
            "choice": "travel_mode",
            "respondent": "household_id",
        },
        "alternatives": ["walk", "cycle", "pt", "drive"],
        "attributes": attributes,
        "characteristics": {name: name for name in plain}
        | {name: f"category({name})" for name in ("purpose", "fueltype")},
        "signs": dict.fromkeys(attributes, "negative"),
        "split": {"test": "survey_year == 3"},
        "models": {"linear": {**LINEAR, "specific": ["time", "cost"]}},
    }
    return _save("lpmc", spec)


def swissmetro_people() -> Path:
    """All trips by car owners, in five folds of people."""
    attributes = {
        "time": {"train": "TRAIN_TT", "sm": "SM_TT", "car": "CAR_TT"},
        "cost": {"train": "TRAIN_CO * (GA == 0)", "sm": "SM_CO * (GA == 0)", "car": "CAR_CO"},
        "headway": {"train": "TRAIN_HE", "sm": "SM_HE"},
    }
    data = {"choice": "CHOICE", "respondent": "ID", "keep": "CHOICE != 0 and CAR_AV == 1"}
    ages = {"under_25": "AGE == 1", "under_40": "AGE == 2"}
    spec = {
        "data": {"path": str(public_data("swissmetro.dat")), **data},
        "alternatives": {name: {"code": code} for code, name in enumerate(attributes["time"], 1)},
        "attributes": attributes,
        "characteristics": {
            "male": "MALE",
            "first": "FIRST",
            **ages,
            "purpose": "category(PURPOSE)",
        },
        "signs": dict.fromkeys(attributes, "negative"),
        "split": {"folds": "ID % 5"},
        "models": {"linear": {**LINEAR, "specific": list(attributes)}},
    }
    return _save("swissmetro-people", spec)


def modecanada() -> Path:
    """Montreal-Toronto trips, in five random folds of their markets."""
    signs = {"cost": "negative", "ivt": "negative", "ovt": "negative", "freq": "positive"}
    data = {"layout": "long", "case": "case", "alternative": "alt", "choice": "choice"}
    spec = {
        "data": {"path": str(public_data("modecanada.csv")), **data},
        "alternatives": ["car", "train", "air", "bus"],
        "attributes": {name: name for name in signs},
        "characteristics": {"income": "income"},
        "signs": signs,
        "split": {"folds": 5},
    }
    return _save("modecanada", spec)


def four_offers(name: str, case: str, attributes: dict[str, str], signs: dict[str, str]) -> Path:
    """A linear logit with no constants, on long data by respondent."""
    columns = {"case": case, "alternative": "alt", "choice": "choice", "respondent": "id"}
    spec = {
        "data": {"path": str(public_data(f"{name}.csv")), "layout": "long", **columns},
        "alternatives": [1, 2, 3, 4],
        "attributes": attributes,
        "signs": signs,
        "models": {"linear": {"utility": "linear", "constants": False}},
    }
    return _save(f"{name}-plain", spec)


def destinations() -> Path:
    """Exampville's simulated tours, with a linear logit that reads no characteristic."""
    folder = public_data("exampville/tours.csv").parent
    zones = {"path": str(folder / "zones.csv"), "code": "TAZ"}
    join = [
        {"path": str(folder / "households.csv"), "by": "HHID"},
        {"path": str(folder / "distances.csv"), "by": {"HOMETAZ": "origin", "TAZ": "destination"}},
    ]
    columns = {"choice": "DTAZ", "respondent": "HHID", "alternatives": zones, "join": join}
    spec = {
        "data": {"path": str(folder / "tours.csv"), **columns},
        "attributes": {"distance": "distance", "shops": "RETAIL_EMP", "jobs": "NONRETAIL_EMP"},
        "characteristics": {"income": "INCOME / 1000", "purpose": "category(TOURPURP)"},
        "signs": {"distance": "negative", "shops": "positive", "jobs": "positive"},
        "models": {
            "linear": {"utility": "linear", "constants": False, "drop": ["income", "purpose"]}
        },
    }
    return _save("destinations-plain", spec)


def simulated(simulation: Simulation, layout: Layout = "wide", file_type: FileType = "csv") -> Path:
    """Write a simulated table and its spec: linear, formula, nn1, ann and perhaps nested."""
    path = write(simulation, layout, file_type)
    names = simulation.alternative_names
    models = {"linear": LINEAR, "formula": _written_out(simulation), "nn1": NN1, "ann": ANN}
    if simulation.nests:
        models["nested"] = {**LINEAR, "nests": _nests(simulation)}
    spec: Settings = {
        "data": {"path": str(path), "choice": "choice"},
        "alternatives": {name: {"code": code} for code, name in enumerate(names, 1)},
        "base": names[0],
        "attributes": {name: name for name in simulation.attribute_names},
        "characteristics": {name: name for name in simulation.characteristic_names},
        "models": models,
    }
    if layout == "long":
        spec["data"].update(layout="long", case="case", alternative="alternative")
    else:
        _name_wide_columns(spec, simulation)
    return _save(path.name, {key: value for key, value in spec.items() if value})


def _written_out(simulation: Simulation) -> Settings:
    """The linear model of its attributes, as a formula."""
    names = simulation.attribute_names
    return {
        "utility": "formula",
        "parameters": ["asc_{alt}", *(f"b_{name}" for name in names)],
        "fixed": {f"asc_{simulation.alternative_names[0]}": 0},
        "utilities": " + ".join(["asc_{alt}", *(f"b_{name} * {name}" for name in names)]),
    }


def _nests(simulation: Simulation) -> Settings:
    """An inner nest comes before its parent."""
    nests = {}
    for number, members in enumerate(simulation.nest_members, 1):
        first, *others = (simulation.alternative_names[position] for position in members)
        if simulation.inner_nests:
            nests[f"inner{number}"], others = others, [f"inner{number}"]
        nests[f"n{number}"] = [first, *others]
    return nests


def _name_wide_columns(spec: Settings, simulation: Simulation) -> None:
    for attribute in simulation.attribute_names:
        spec["attributes"][attribute] = {alt: f"{attribute}_{alt}" for alt in spec["alternatives"]}
    if simulation.availability < 1:
        for name, alternative in spec["alternatives"].items():
            alternative["available"] = f"av_{name}"


def _save(name: str, spec: Settings) -> Path:
    """Write JSON, which is also YAML, so that no peer pays for importing a YAML reader."""
    path = work_file(f"{name}.yaml")
    path.write_text(json.dumps(spec, indent=2))
    return path
