"""`callers forget` deletes a confined server's files as an ordinary user, whatever the server has made of them."""

import fcntl
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confinement.users import SECRET, Prober, upstream
from harness import eventually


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

    prober.gateway.process.kill()
    assert "the store has nothing of nobody" in user.cli("callers", "forget", "nobody").stderr
    assert scratch.exists()
    # Ann's process left one, and so did the process that listed the tools.
    abandoned = list(scratch.parent.parent.glob("tmp*"))
    assert len(abandoned) == 2
    assert "Deleted 2 temporary folders that" in user.cli("callers", "forget", "ann", "--yes").stderr
    assert not any(folder.exists() for folder in abandoned)


def test_each_try_tells_of_a_temporary_folder_that_stays_and_the_rest_is_deleted(user):
    prober, variables = serve(user)
    notes, abandoned = Path(variables["HOME"], "notes"), Path(variables["TMPDIR"])
    prober.does("append", notes, "hers")
    prober.gateway.process.kill()
    stuck = abandoned.with_name("tmp-no-folder")
    stuck.touch()
    for is_first in (True, False):
        forget = user.cli("callers", "forget", "ann", "--yes")
        for deleted in ("1 server home", "2 temporary folders"):
            assert (f"Deleted {deleted}" in forget.stderr) == is_first, forget.stderr
        assert forget.returncode != 0
        assert f"cannot delete the servers' files: {stuck}" in forget.stderr
        assert not notes.exists()
        assert not abandoned.exists()


def test_a_home_that_stays_is_not_told_of_as_deleted(user):
    prober, variables = serve(user)
    prober.gateway.process.kill()
    config = user.directory / "sandgate.toml"
    config.write_text(config.read_text().replace("callers.ann", "callers.bob"))
    assert user.cli("callers", "forget", "ann", "--yes").returncode == 0
    home = Path(variables["HOME"])
    home.rmdir()
    home.touch()
    forget = user.cli("callers", "forget", "ann", "--yes")
    assert (forget.returncode, f"cannot delete the servers' files: {home}" in forget.stderr) == (1, True), forget.stderr
    assert ("Deleted" in forget.stderr, "Rewriting" in forget.stderr) == (False, False)


def test_the_try_that_completes_an_erasure_succeeds_and_no_other_name_does(user):
    prober, variables = serve(user)
    prober.gateway.process.kill()
    config = user.directory / "sandgate.toml"
    config.write_text(config.read_text().replace("callers.ann", "callers.bob"))
    stuck = Path(variables["TMPDIR"]).with_name("tmp-no-folder")
    stuck.touch()
    assert user.cli("callers", "forget", "ann", "--yes").returncode == 1
    stuck.unlink()
    tries = [user.cli("callers", "forget", name, "--yes").returncode for name in ("anne", "ann", "ann")]
    assert tries == [1, 0, 1]


def test_forgetting_waits_for_another_sweep_of_the_temporary_folders(user):
    prober, variables = serve(user)
    abandoned = Path(variables["TMPDIR"])
    prober.does("append", Path(variables["HOME"], "notes"), "hers")
    prober.gateway.process.kill()
    locks = [os.open(folder, os.O_RDONLY) for folder in (abandoned, abandoned.parent)]
    for lock in locks:
        fcntl.flock(lock, fcntl.LOCK_EX)
    with ThreadPoolExecutor() as pool:
        forget = pool.submit(user.cli, "callers", "forget", "ann", "--yes")
        try:
            # The kernel lists a process that waits for a lock with an arrow.
            waiter = re.compile(rf"-> FLOCK .*:{abandoned.parent.stat().st_ino} ")
            eventually(lambda: waiter.search(Path("/proc/locks").read_text()))
        finally:
            for lock in locks:
                os.close(lock)
        assert forget.result().returncode == 0
    assert not abandoned.exists()


def test_the_next_start_of_a_server_removes_the_temporary_folder_that_a_kill_has_left(user):
    prober, variables = serve(user)
    prober.gateway.process.kill()
    assert Path(variables["TMPDIR"]).exists()
    serve(user)
    eventually(lambda: not Path(variables["TMPDIR"]).exists())
