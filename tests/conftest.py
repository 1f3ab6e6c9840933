import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import modelsel as ms
from modelsel.selection.methods import METHODS

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def birthwt():
    return ms.example("birthwt")


@pytest.fixture
def registry():
    """Forget the methods that a test registers."""
    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)
