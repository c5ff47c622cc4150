import contextlib

import pytest

from drive.vector import make_vec
from drive.workers.ray_runtime import connect
from tests.helpers.vectors import SMALL


@pytest.fixture
def vec(request):
    """`make_vec` of small envs, closed after the test. Ray is the tests' own cluster."""
    with contextlib.ExitStack() as stack:

        def make(num_envs, backend="serial", **keywords):
            if backend == "ray":
                stack.enter_context(connect(request.getfixturevalue("ray_address")))
            return stack.enter_context(make_vec(num_envs, backend, **SMALL | keywords))

        yield make
