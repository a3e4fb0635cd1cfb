"""Keeps a plugin's exception from becoming a trap."""

import sys
import traceback
from collections.abc import Callable
from typing import TypeVar

from componentize_py_types import Err

from .. import runtime
from .._values import Failure
from .._wire import lower_failure
from . import advice

T = TypeVar("T")


def attempt(work: Callable[[], T]) -> T | Failure:
    """Returns what `work` raises, as a failure."""
    try:
        return work()
    except Failure as failure:
        return failure
    except (Exception, SystemExit) as error:
        runtime.log("".join(traceback.format_exception(error)).rstrip(), "error")
        text = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
        return Failure(f"{text.rstrip().rstrip('.')}. {remedy}" if (remedy := advice.on(error)) else text)
    finally:
        # The instance is dropped without an exit, which would lose what is buffered.
        sys.stdout.flush()
        sys.stderr.flush()


def result(work: Callable[[], T]) -> T:
    """Runs the body of an export that returns a WIT `result`."""
    outcome = attempt(work)
    if isinstance(outcome, Failure):
        raise Err(lower_failure(outcome))
    return outcome
