"""The command `sandgate`. It replaces itself with the gateway, so signals, streams and the exit status need no relay.

scripts/package-gateway puts the binary beside this file, in the wheel of each platform that has one.
"""

import os
import signal
import sys

BINARY = os.path.join(os.path.dirname(__file__), "sandgate")
PR_SET_PDEATHSIG = 1


def main() -> None:
    binary = BINARY if os.path.exists(BINARY) else built_by_user()
    if not binary:
        sys.exit(no_binary())
    if is_child_of_uv():
        end_with_parent()
        put_own_commands_last()
    if os.name == "posix":
        # Python ignores these, and the gateway would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(binary, [binary, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"sandgate: {binary} cannot be started: {error.strerror}")


def built_by_user() -> str | None:
    """A binary on `PATH`, which this command must not hide. A script there may be a launcher that leads back here."""
    for folder in os.get_exec_path():
        path = os.path.join(folder, "sandgate")
        if os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK):
            with open(path, "rb") as file:
                if file.read(2) != b"#!":
                    return path
    return None


def no_binary() -> str:
    import platform  # Here, because it would slow every start.

    system = " ".join(filter(None, [platform.system(), platform.machine(), *platform.libc_ver()]))
    return (
        f"sandgate: this package has no gateway for {system}. There are wheels with one for Linux with a recent "
        "glibc, on x86-64 and 64-bit Arm. Elsewhere, build it with `cargo install --locked sandgate`."
    )


def is_child_of_uv() -> bool:
    try:
        return os.path.basename(os.readlink(f"/proc/{os.getppid()}/exe")) == "uv"
    except OSError:
        return False


def end_with_parent() -> None:
    """uv passes signals on, but cannot if it is killed. The kernel then sends the gateway SIGTERM."""
    try:
        import ctypes
    except ImportError:  # It is optional in a build of Python.
        return
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
    if not is_child_of_uv():
        sys.exit("sandgate: uv has ended")


def put_own_commands_last() -> None:
    """uvx puts this environment first on `PATH`, where its bare `python3` would hide the one that an upstream needs."""
    own = os.path.dirname(sys.executable)
    first, *rest = os.get_exec_path()
    # `uv run` sets VIRTUAL_ENV: that environment is the user's project.
    if first == own and os.environ.get("VIRTUAL_ENV") != sys.prefix:
        os.environ["PATH"] = os.pathsep.join([*rest, own])
