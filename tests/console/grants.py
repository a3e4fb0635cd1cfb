"""Doing what a denial's advice says."""

import re
import tomllib

from playwright.sync_api import Locator

from harness import Lab


def paste(lab: Lab, offered: Locator) -> dict:
    """Puts the line in the config's last table, in place of any with its key, and gives what it allows."""
    line = offered.inner_text()
    key = line.partition(" = ")[0]
    config = (lab.directory / "sandgate.toml").read_text()
    lab.write("sandgate.toml", re.sub(rf"(?m)^{re.escape(key)} = .*", "", config) + f"\n{line}\n")
    return tomllib.loads(line)["allow"]
