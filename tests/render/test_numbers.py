import pytest

from rlr.core.metrics import METRICS
from rlr.render.numbers import digits


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.51234, "0.5123"),
        (12.3456, "12.35"),
        (54321.9, "54,322"),
        (0.00012346, "0.0001235"),
        (1.23456e-9, "1.235e−09"),
        (4.2e15, "4.200e15"),
        (-3.14159, "−3.142"),
        (0, "0.000"),
    ],
)
def test_a_score_of_any_size_keeps_four_digits(value, text):
    assert digits(METRICS["rmse"], [value])(value) == text
