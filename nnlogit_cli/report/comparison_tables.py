"""The tables of `compare`."""

from collections.abc import Iterator

from nnlogit_cli.analysis import Record
from nnlogit_cli.report import model_tables
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    fixed,
    interval,
    percent,
    signed,
    tabulate,
)


def tables(result: Record) -> Iterator[Table]:
    models = result["models"]
    yield from model_tables.statistics(result)
    yield _behaviour(result, [model for model in models if model["converged"]])
    yield _likelihood_ratios(result["likelihood_ratios"])
    yield from model_tables.ratios(models)
    if "bends" in result:
        yield _bends(result)
    yield Table("verdict", "Verdict", notes=[result["verdict"]["reason"]])


def _behaviour(result: Record, models: list[Record]) -> Table:
    tested = [model["held_out"] for model in models if model["held_out"]]

    def paired(model: Record) -> str:
        found = (model["held_out"] or {}).get("difference")
        return (
            interval(found["low"], found["high"], signed, 4)
            if found and found["against"] != model["name"]
            else BLANK
        )

    columns: list[Column] = [
        column("model", "name"),
        column("log-loss", "held_out/log_loss", fixed, 4),
        column("above lowest", "held_out/difference/estimate", signed, 4),
        ("95% interval", paired),
        column("hit ratio", "held_out/hit_ratio", percent),
        column("share error", "held_out/share_error" if tested else "share_error", percent),
        ("wrong sign", model_tables.violations),
    ]
    notes = ["Lower log-loss is better. Differences are paired, with errors by respondent."] * bool(
        tested
    )
    notes.append("Share error: the largest gap between a predicted and an observed share.")
    if result["signs"]:
        notes.append("Wrong sign: the cases in which an attribute acts against `signs`.")
    title = (
        f"Prediction of {tested[0]['n']:,} held-out cases, and behaviour"
        if tested
        else "Behaviour, in sample"
    )
    return tabulate(
        "prediction",
        title,
        models,
        columns,
        notes=[" ".join(notes), *model_tables.not_estimable(models)],
    )


def _likelihood_ratios(tests: list[Record]) -> Table:
    columns: list[Column] = [
        column("restricted", "restricted"),
        column("general", "general"),
        column("statistic", "statistic", fixed, 2),
        column("d.f.", "degrees_of_freedom"),
        ("p", lambda test: "<0.0001" if test["p_value"] < 1e-4 else fixed(test["p_value"], 4)),
    ]
    notes = ["The test takes every choice as independent, so repeated answers flatter it."]
    return tabulate(
        "likelihood_ratios", "Likelihood-ratio tests", tests, columns, keys=2, notes=notes
    )


def _bends(result: Record) -> Table:
    columns = [
        column("variable", "name"),
        *(column(key, key, fixed, 2) for key in ("bend", "interaction", "total")),
    ]
    notes = [
        "How far each effect departs from a straight line (bend) and depends on other variables "
        "(interaction), as a root mean square in units of utility."
    ]
    title = f"What the linear logit missed, according to {result['verdict']['best']}"
    return tabulate("bends", title, result["bends"], columns, notes=notes)
