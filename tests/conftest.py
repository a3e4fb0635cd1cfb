"""The fixtures that every suite shares."""

import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab  # noqa: E402 (pytest must be told before the import)


@pytest.fixture(scope="session", autouse=True)
def _children_hear_signals():
    """`nohup` and a shell's `&` have signals ignored. A child would inherit that, and does not inherit a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def lab(tmp_path):
    """A folder and processes for one test."""
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory, request):
    """A folder and processes for a whole file of tests."""
    with Lab(tmp_path_factory.mktemp(request.path.stem)) as lab:
        yield lab


@pytest.fixture(scope="module")
def model(module_lab):
    """A scripted model for a whole file of tests. Each test gives it its `script`."""
    return module_lab.model()


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds the log of each process to the report of a failed test."""
    report = yield
    if report.failed:
        for lab in (value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Lab)):
            report.sections += [(process.name, process.log[-3000:]) for process in lab.processes if process.log]
    return report
