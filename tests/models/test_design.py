import numpy as np
import pytest

from nnlogit_cli.models.design_matrix import Layout


@pytest.mark.parametrize("shared", [3, 120])
def test_the_gram_matrix_is_that_of_the_dense_derivatives(shared):
    random = np.random.default_rng(0)
    layout = Layout.packed([[0, 1, 2]] * shared + [[1], [2], [2]], 3)
    columns = random.normal(size=(*layout.slots.shape, 40))
    columns[0] = columns[1, ::2] = 0
    design, weights = layout.design(columns), random.normal(size=(3, 40))
    dense = design.dense()
    assert design.gram(weights) == pytest.approx(np.einsum("njp,jn,njq->pq", dense, weights, dense))
