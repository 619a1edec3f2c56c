from unittest import mock

import pytest
from matplotlib.figure import Figure

from rlr.workflow.presentation import render


@pytest.fixture(scope="session")
def pages():
    """Render a report's texts. Figures are built, without the cost of saving them."""

    def save_nothing(figure, *_, **__):
        assert figure.axes

    def texts(results):
        with mock.patch.object(Figure, "savefig", save_nothing):
            return {name: text.decode() for name, text in render(results).items()}

    return texts
