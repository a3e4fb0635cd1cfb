"""Several gateways with one config."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from harness import Lab


def replica(lab, config):
    """A gateway in a folder of its own."""
    folder = lab.directory / uuid.uuid4().hex
    folder.mkdir()
    own = lab.enter_context(Lab(folder))
    try:
        return own.serve(config)
    finally:
        lab.processes += own.processes


def at_once(action, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(action, items))


def three(lab, config):
    """They start together, so all three find the database empty."""
    return at_once(lambda _: replica(lab, config), range(3))
