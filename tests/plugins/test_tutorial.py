"""`docs/plugins.md` works when pasted: each `sh` block runs, and prints what the `text` blocks show."""

import os
import re

import pytest

from harness import ROOT, free_port, sandgate
from harness.guests import BUILD_TIMEOUT


def blocks(language):
    page = (ROOT / "docs" / "plugins.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


@pytest.mark.timeout(BUILD_TIMEOUT + 60)
def test_the_tutorial_goes_from_an_empty_folder_to_an_a2a_call(lab):
    (lab.directory / "bin").mkdir()
    (lab.directory / "bin" / "sandgate").symlink_to(sandgate())
    script = "".join(blocks("sh")).replace("127.0.0.1:8080", f"127.0.0.1:{free_port()}")
    command = ["bash", "-e", "-c", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{{\n{script}}} >stdout"]
    shell = lab.spawn("tutorial", command, PATH=f"{lab.directory / 'bin'}{os.pathsep}{os.environ['PATH']}")

    assert shell.popen.wait(BUILD_TIMEOUT) == 0
    printed = (lab.directory / "stdout").read_text()
    # In order, as whole words, however the JSON is spaced.
    expected = [r"\s*".join(map(re.escape, re.findall(r"\w+|\S", block))) for block in blocks("text")]
    assert re.search(".*".join(rf"(?<![\w.]){each}(?![\w.])" for each in expected), printed, re.DOTALL), printed
    assert "TASK_STATE_COMPLETED" in printed
