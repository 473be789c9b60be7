import json
import math
from typing import Annotated

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnlogit_cli.records import (
    Deferred,
    Hidden,
    Inlined,
    Key,
    Omitted,
    from_json,
    record,
    record_lists,
    to_json,
)


@record
class Part:
    size: float
    note: str | None = None


@record
class Whole:
    start: Annotated[int, Key("from")]
    part: Inlined[Part | None] = None
    others: Omitted[list[Part]] = None
    wide: Hidden[bool] = False


def test_fields_are_renamed_inlined_left_out_and_hidden():
    assert to_json(Whole(start=np.int64(1), wide=True)) == {"from": 1}
    whole = Whole(start=1, part=Part(size=np.inf), others=[])
    assert to_json(whole) == {"from": 1, "size": None, "note": None, "others": []}
    assert record_lists(whole) == {"others": []}


parts = st.builds(Part, size=st.floats(-1e300, 1e300), note=st.none() | st.text())


@given(st.builds(Whole, part=st.none() | parts, others=st.none() | st.lists(parts, max_size=3)))
def test_a_record_comes_back_from_its_json(whole):
    assert from_json(Whole, json.loads(json.dumps(to_json(whole)))) == whole


def test_other_releases_keys_may_be_missing_or_unknown_but_not_mistyped():
    found = from_json(Whole, {"from": 1, "size": None, "later": 3})
    assert math.isnan(found.part.size)
    assert found.part.note is None
    with pytest.raises(ValueError, match="size"):
        from_json(Whole, {"from": 1, "size": "wide"})


def test_a_deferred_list_is_made_once_and_only_when_read():
    calls = []
    whole = Whole(start=1, others=Deferred(lambda: calls.append(1) or [Part(size=2.0)]))
    assert list(record_lists(whole)) == ["others"]
    assert not calls
    assert to_json(whole)["others"] == [{"size": 2.0, "note": None}]
    assert calls == [1]
