"""`callers forget` deletes a confined server's files as an ordinary user, whatever the server has made of them."""

import os
from pathlib import Path

from confinement.users import SECRET, Prober, upstream


def serve(user):
    """A prober with a process and a home for ann alone, and its variables."""
    entry = user.entry("python") | {"env": {"WHO": "{CLIENT_AGENT_ID}"}}
    gateway = user.serve(upstream("own", entry, allow={}) + 'callers.ann.key = "ann-key"')
    prober = Prober(gateway.with_key("ann-key"), "own")
    return prober, prober.does("env")


def nest(folder, depth):
    """By descriptors, since the path grows longer than the system takes."""
    owner, parent = folder.stat(), os.open(folder, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("deeper", dir_fd=parent)
        outer, parent = parent, os.open("deeper", os.O_RDONLY, dir_fd=parent)
        os.close(outer)
        os.fchown(parent, owner.st_uid, owner.st_gid)
    os.close(parent)


def test_no_mode_or_depth_keeps_a_home_from_being_emptied_and_no_link_leads_out(user):
    prober, variables = serve(user)
    home, outside = Path(variables["HOME"]), user.secret_in("outside")
    outside.parent.chmod(0o755)
    for folder in ("cache", "cache/module"):
        prober.does("mkdir", home / folder)
        prober.does("append", home / folder / "notes", "hers")
        prober.does("symlink", outside.parent, home / folder / "link")
    nest(home, 1500)
    for folder, mode in [("cache/module", 0o555), ("cache", 0), (".", 0)]:
        prober.does("chmod", home / folder, mode)

    forget = user.run(["prlimit", "--nofile=256", user.binary, "callers", "forget", "ann", "--yes"])
    assert (forget.returncode, list(home.iterdir())) == (0, []), forget.stderr
    assert (outside.read_text(), outside.parent.stat().st_mode & 0o777) == (SECRET, 0o755)


def test_a_temporary_folder_stays_while_its_server_runs_and_goes_once_a_kill_has_left_it(user):
    prober, variables = serve(user)
    scratch = Path(variables["TMPDIR"], "scratch")
    prober.does("append", scratch, "hers")
    assert user.cli("callers", "forget", "ann", "--yes").returncode == 0
    assert prober.does("read", scratch) == "hers"

    prober.does("append", Path(variables["HOME"], "notes"), "hers")
    prober.gateway.process.kill()
    assert scratch.exists()
    assert user.cli("callers", "forget", "ann", "--yes").returncode == 0
    assert not scratch.parent.exists()
