import numpy as np
import pytest

from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.expressions.trees import call
from nnlogit_cli.expressions.writing import spec_text
from nnlogit_cli.reading.column import Column, Labels


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [(("no", "yes", "maybe"), [0, 1, np.nan]), (("no", "yes", "maybe"), [1, 2, 3])],
)
def test_a_level_called_yes_is_written_as_that_word(texts, numbers):
    labels = Labels((*texts, ""), np.array([*numbers, np.nan]))
    column = Column(labels.numbers[:3], np.arange(3), labels)
    text = spec_text(call("is_level", parse("answer", "").tree, "yes"))
    assert parse(text, "").evaluate(lambda _: column).numbers.tolist() == [0, 1, 0]
