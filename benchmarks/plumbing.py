"""What the reader's own handling of separators and numbers gains over a library's."""

import csv
import io
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

from benchmarks import markdown
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.delimited import read_delimited

COLUMNS = ["mode", "t_bus", "t_car"]
TIMES = [1200.5, 3.25, 40.0] * 10
TITLES = ("", "Trips by mode, spring wave\n\n")
MARKS = ((".", ""), (".", ","), (",", ""), (",", "."))  # decimal and thousands


def saved_as(title: str, separator: str, marks: tuple[str, str]) -> str:
    """One simulated table, in one of the ways that spreadsheets save it."""
    style = str.maketrans({".": marks[0], ",": marks[1]})
    rows = [["bus", f"{minutes:,.2f}".translate(style), 7] for minutes in TIMES]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([COLUMNS, *rows])
    return title + text.getvalue()


def with_nnlogit(text: str) -> list[float]:
    return read_delimited("", text.encode(), COLUMNS).column("t_bus").numbers.tolist()


def with_pandas(text: str) -> list[float]:
    return pd.read_csv(io.StringIO(text), sep=sniffed(text))["t_bus"].tolist()


def sniffed(text: str) -> str:
    return csv.Sniffer().sniff(text, ",;\t|").delimiter


def is_right(read: Callable[[str], object], text: str, right: object) -> bool:
    with suppress(InputError, csv.Error, KeyError, ValueError):
        return read(text) == right
    return False


def reading_seconds(raw: bytes, names: list[str], numeric: list[str]) -> float:
    start = time.process_time()
    table = read_delimited("", raw, names, numeric)
    for name in names:
        table.column(name)
    return time.process_time() - start


def gain_of_direct_numbers(mark: str) -> float:
    """CPU time to read 30 columns through text, over that to read them straight into numbers."""
    names = [f"x{index}" for index in range(30)]
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(50_000, 30)).round(4), columns=names)
    raw = frame.to_csv(sep=";", decimal=mark).encode()
    direct, as_text = (min(reading_seconds(raw, names, n) for _ in range(5)) for n in (names, []))
    return as_text / direct


def pandas_import_seconds() -> float:
    script = "import pyarrow, time; t = time.process_time(); import pandas; "
    script += "print(time.process_time() - t)"
    return float(subprocess.check_output([sys.executable, "-c", script]))


def main() -> None:
    files = [(saved_as(*style), style[1]) for style in product(TITLES, ",;\t|", MARKS)]
    counts = {
        "files read right by nnlogit": [is_right(with_nnlogit, text, TIMES) for text, _ in files],
        "separators found by csv.Sniffer": [is_right(sniffed, *file) for file in files],
        "files read right by it and pandas": [is_right(with_pandas, t, TIMES) for t, _ in files],
    }
    rows = [[label, f"{sum(right)} of {len(right)}"] for label, right in counts.items()]
    for mark, name in ((".", "points"), (",", "commas")):
        gain = gain_of_direct_numbers(mark)
        rows.append([f"gain of reading decimal {name} straight into numbers", f"{gain:.1f}x"])
    rows.append(["CPU seconds to import pandas", f"{pandas_import_seconds():.2f}"])
    print(markdown.table(("measure", "result"), rows))


if __name__ == "__main__":
    main()
