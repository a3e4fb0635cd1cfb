"""A lab whose programs run as an ordinary user, and the probers that it confines."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import PEERS, Gateway, Lab, python, sandgate

IS_ROOT = os.geteuid() == 0
NOBODY = 65534
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
PROBERS = {"python": ("python3", "mcp_prober.py"), "node": ("node", "mcp_prober.mjs")}
SECRET = "s3cret-7f3a9c1e"


class UserLab(Lab):
    """Under root, the user is `nobody`, who may be unable to enter the checkout. So all that runs is brought here.

    `lacking` is what the kernel seems to lack, as `without.py` names it.
    """

    def __init__(self, lacking: str | None = None):
        self.top = Path(tempfile.mkdtemp(prefix="sandgate-")).resolve()
        super().__init__(self.top / "lab")
        self.callback(shutil.rmtree, self.top, ignore_errors=True)
        self.top.chmod(0o755)
        self.lacking = lacking
        self.cache, self.home = self.directory / ".cache", self.folder("home")
        self.binary = self.install(sandgate(), "sandgate")
        for _, script in PROBERS.values():
            self.write(f"code/{script}", (PEERS / script).read_bytes())

    def install(self, program: Path, name: str) -> Path:
        """Puts a program on the user's `PATH`."""
        installed = self.top / "programs" / "bin" / name
        installed.parent.mkdir(parents=True, exist_ok=True)
        installed.unlink(missing_ok=True)
        try:
            installed.hardlink_to(program.resolve())
        except OSError:
            shutil.copy(program, installed)
        return installed

    def install_uv(self) -> None:
        for program in ("uv", "uvx"):
            self.install(python("servers").with_name(program), program)

    def own(self, path: Path) -> Path:
        """Gives the user a path and the folders above it, so that only confinement can stand in the way."""
        for part in (path, *path.parents):
            if IS_ROOT and part.is_relative_to(self.directory):
                os.lchown(part, NOBODY, NOBODY)
        return path

    def write(self, name: str, content: str | bytes) -> Path:
        return self.own(super().write(name, content))

    def folder(self, name: str) -> Path:
        (self.directory / name).mkdir(parents=True, exist_ok=True)
        return self.own(self.directory / name)

    def secret_in(self, folder: str) -> Path:
        """A new file that holds `SECRET`."""
        return self.write(f"{folder}/{uuid.uuid4()}", SECRET)

    def environment(self, **extra: object) -> dict[str, str]:
        path = [str(self.binary.parent), SYSTEM_PATH, *([] if IS_ROOT else [os.environ["PATH"]])]
        own = {"HOME": self.home, "SANDGATE_CACHE": self.cache, "PATH": os.pathsep.join(path)}
        return super().environment(**(own | extra))

    def as_user(self, command: Sequence[object]) -> list[object]:
        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if IS_ROOT else []
        if command[0] != sandgate():
            return [*user, *command]
        kernel = [python(), "-IS", Path(__file__).with_name("without.py"), self.lacking] if self.lacking else []
        return [*kernel, *user, self.binary, *command[1:]]

    def spawn(self, name, command, **options):
        return super().spawn(name, self.as_user(command), **options)

    def run(self, command, **options):
        return super().run(self.as_user(command), **options)

    def entry(self, language: str, *needed: object) -> dict:
        """What starts a prober, in a config of any format."""
        program, script = PROBERS[language]
        return {"command": program, "args": [str(self.directory / "code" / script), *map(str, needed)]}


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, default=str)


def upstream(name: str, entry: dict | None = None, **keys: object) -> str:
    """A line of the config."""
    return f"upstreams.{name} = {toml((entry or {}) | keys)}\n"


def overview(gateway: Gateway, name: str) -> dict:
    return next(one for one in gateway.as_operator().get("/api/v1/overview")["sources"] if one["name"] == name)


def outcome_of(text: str) -> dict:
    return json.loads(bytes.fromhex(text))


@dataclass
class Prober:
    """A prober behind a gateway. With `child`, a child of the server makes each attempt."""

    gateway: Gateway
    name: str
    child: bool = False

    def attempt(self, action: str, *args: object) -> dict:
        plain = [str(arg) if isinstance(arg, Path) else arg for arg in args]
        return outcome_of(self.gateway.call(f"{self.name}__attempt", action=action, args=plain, child=self.child).text)

    def does(self, action: str, *args: object):
        outcome = self.attempt(action, *args)
        assert "value" in outcome, f"{self.name} could not {action} {args}: {outcome}"
        return outcome["value"]

    def is_refused(self, action: str, *args: object) -> bool:
        return "error" in self.attempt(action, *args)
