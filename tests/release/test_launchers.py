"""An installed `sandgate` behaves as the binary would. The packages here carry a shell in the gateway's place, since a
shell can say what it was given."""

import functools
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import eventually
from harness.process import PATIENCE
from release.authors import VERSION, start_in_python, start_in_typescript
from release.installs import Release, is_running

SHELL = Path("/bin/dash")
RUNNERS, INSTALLS = ["uvx", "npx"], ["uv_tool", "pip", "npm_global"]
SERVER = """
    for name in HUP INT; do trap "echo got $name" $name; done
    trap "echo got TERM; exit 7" TERM
    echo "pid $$"
    while :; do sleep 0.05; done
"""


@pytest.fixture(scope="module")
def release(module_lab):
    return Release(module_lab, SHELL)


@pytest.fixture(scope="module")
def installed(release):
    return functools.cache(lambda way: getattr(release, way)())


def start_server(lab, *command):
    process = lab.spawn("server", [*command, "-c", SERVER])
    pid = int(process.wait_for(lambda: process.log.partition("pid ")[2]))
    lab.callback(lambda: is_running(pid) and os.kill(pid, signal.SIGKILL))
    return process, pid


@pytest.mark.parametrize("way", RUNNERS + INSTALLS)
def test_arguments_streams_and_the_exit_status_pass(lab, installed, way):
    words = ["", "two words", "$HOME *", "'\"\\", "--help", "né\n"]
    script = 'printf "[%s]" "$@"; cat; pwd >&2; exit 3'
    result = lab.run([installed(way), "-c", script, "name", *words], stdin="typed\n")
    assert result.stdout == "".join(f"[{word}]" for word in words) + "typed\n"
    assert (result.stderr, result.returncode) == (f"{lab.directory}\n", 3)


@pytest.mark.parametrize("way", ["uvx", *INSTALLS])
def test_signals_pass(lab, installed, way):
    process, _ = start_server(lab, installed(way))
    for name in ("HUP", "INT"):
        process.popen.send_signal(signal.Signals[f"SIG{name}"])
        process.wait_for(lambda name=name: f"got {name}" in process.log)
    assert process.stop() == 7


@pytest.mark.parametrize("way", INSTALLS)
@pytest.mark.parametrize("name", ["TERM", "KILL"])
def test_a_death_by_a_signal_is_reported_as_one(lab, installed, way, name):
    assert lab.run([installed(way), "-c", f"kill -{name} $$"]).returncode == -signal.Signals[f"SIG{name}"]


@pytest.mark.parametrize("way", INSTALLS)
def test_no_signal_is_left_ignored(lab, installed, way):
    ignored = ["-c", "grep SigIgn /proc/$$/status"]
    assert lab.run([installed(way), *ignored]).stdout == lab.run([SHELL, *ignored]).stdout != ""


@pytest.mark.parametrize(
    ("way", "name"), [("npx", "TERM"), ("npx", "HUP"), ("npx", "KILL"), ("uvx", "KILL"), ("npm_global", "KILL")]
)
def test_the_gateway_is_told_to_stop_when_what_started_it_ends(lab, installed, way, name):
    process, pid = start_server(lab, installed(way))
    if way == "npm_global":
        # Its watchdog learns of the gateway a moment after that starts, and before any signal is passed on.
        process.popen.send_signal(signal.SIGHUP)
        process.wait_for(lambda: "got HUP" in process.log)
    process.popen.send_signal(signal.Signals[f"SIG{name}"])
    eventually(lambda: not is_running(pid))
    assert "got TERM" in process.log


@pytest.mark.parametrize("way", INSTALLS)
def test_an_installed_gateway_outlives_the_shell_that_started_it(lab, installed, way):
    process, pid = start_server(lab, SHELL, "-c", '"$@" & wait', "shell", installed(way))
    process.stop()
    # Longer than the npm launcher takes to notice that npx has ended.
    with pytest.raises(AssertionError):
        eventually(lambda: not is_running(pid), timeout=0.6)


@pytest.mark.parametrize("way", [*RUNNERS, "npm_global"])
def test_one_ctrl_c_at_a_terminal_arrives_once(lab, installed, way):
    # A shell merges signals that come close together, and Python's `sigtimedwait` does not.
    count = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
signal.sigwait([signal.SIGINT])
print("twice" if signal.sigtimedwait([signal.SIGINT], 0.5) else "once")
"""
    keyboard, device = pty.openpty()
    command = ["setsid", "--ctty", installed(way), "-c", 'exec python3 -c "$0"', count]
    with subprocess.Popen(
        command, cwd=lab.directory, env=lab.environment(), stdin=device, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert process.communicate(timeout=PATIENCE)[0] == "once\n"
    for end in (keyboard, device):
        os.close(end)


@pytest.mark.parametrize("way", RUNNERS)
def test_the_users_path_comes_first(lab, installed, way):
    assert lab.run([installed(way), "-c", 'echo "$PATH"']).stdout.startswith(os.environ["PATH"] + os.pathsep)


def wheel_without_binary(lab, release):
    return start_in_python(lab, release.wheels / f"sandgate-{VERSION}-py3-none-any.whl", "--offline")


def tarball_without_binary(lab, release):
    return start_in_typescript(lab, release.tarballs / f"sandgate-{VERSION}.tgz", "--offline", "--omit=optional")


def path_with(lab, *folders):
    """It has no `sandgate` of the developer's."""
    (lab.directory / "tools").mkdir(exist_ok=True)
    if not (node := lab.directory / "tools" / "node").exists():
        node.symlink_to(shutil.which("node"))
    return os.pathsep.join(map(str, [*folders, node.parent]))


@pytest.mark.parametrize(
    ("install", "remedy"), [(wheel_without_binary, "cargo install"), (tarball_without_binary, "--include=optional")]
)
def test_a_package_with_no_binary_says_so_or_runs_the_users_own(lab, release, install, remedy):
    commands = install(lab, release)
    path = path_with(lab, commands)

    refused = lab.run([commands / "sandgate", "serve"], PATH=path)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert refused.stderr.startswith("sandgate: ")
    assert remedy in refused.stderr

    shutil.copy(SHELL, lab.directory / "tools" / "sandgate")
    assert lab.run([commands / "sandgate", "-c", "echo own"], PATH=path).stdout == "own\n"


@pytest.mark.parametrize(
    ("pretence", "reason"),
    [
        ('Object.defineProperty(process, "platform", { value: "darwin" })', "has no gateway for darwin"),
        ('Object.defineProperty(process, "arch", { value: "riscv64" })', "has no gateway for linux riscv64"),
        ("process.report.getReport = () => ({ header: {} })", "without glibc"),
        ('process.report.getReport = () => ({ header: { glibcVersionRuntime: "2.9" } })', "this system has 2.9"),
    ],
)
def test_npms_launcher_names_a_system_that_it_cannot_serve(lab, installed, pretence, reason):
    options = f"--require {lab.write('pretend.cjs', pretence)}"
    result = lab.run([installed("npm_global"), "serve"], NODE_OPTIONS=options, PATH=path_with(lab))
    assert result.returncode == 1
    assert reason in result.stderr
    assert "cargo install" in result.stderr
