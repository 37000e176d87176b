import pytest
from dinghy import Matrix


def test_product():
    assert (Matrix(1, 2, [1, 2]) @ Matrix(2, 2, [1, 2, 3, 4])).row(0) == [7, 10]


def test_transposed():
    assert Matrix(2, 3, [1, 2, 3, 4, 5, 6]).transposed().row(2) == [3, 6]


def test_shapes_must_agree():
    with pytest.raises(ValueError, match="cannot multiply"):
        Matrix(1, 2) @ Matrix(3, 1)
