"""Labs of an ordinary user, on a kernel with and without user namespaces."""

import pytest

pytest.register_assert_rewrite("confinement.users")

from confinement.users import PROBERS, UserLab  # noqa: E402 (pytest must be told before the import)


@pytest.fixture(scope="module", params=[None, "namespaces"], ids=["namespaces", "no namespaces"])
def lacking(request):
    return request.param


@pytest.fixture(params=PROBERS)
def language(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["itself", "child"])
def child(request):
    return request.param


@pytest.fixture
def user():
    """For one test, on the kernel as it is."""
    with UserLab() as lab:
        yield lab


@pytest.fixture(scope="module")
def module_user(lacking):
    """For a whole file of tests, once on each kernel."""
    with UserLab(lacking) as lab:
        yield lab
