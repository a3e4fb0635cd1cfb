"""A user who gets the gateway from its wheel or its npm packages, and has no checkout."""

import base64
import hashlib
import json
import shlex
import subprocess
import tarfile
from pathlib import Path

from harness import ROOT, Lab, Request, Response, python
from harness.guests import run_toolchain
from release.authors import UV, build_packages

PACKAGE_GATEWAY = ROOT / "scripts" / "package-gateway"
UVX = UV.with_name("uvx")


def npm_registry(folder: Path):
    """Serves the tarballs in a folder, and nothing else."""
    documents = {}
    for file in folder.glob("*.tgz"):
        with tarfile.open(file, "r|gz") as archive, file.open("rb") as content:
            manifest = next(
                json.load(archive.extractfile(one)) for one in archive if one.name == "package/package.json"
            )
            integrity = f"sha512-{base64.b64encode(hashlib.file_digest(content, 'sha512').digest()).decode()}"
        documents[f"/{manifest['name']}"] = manifest, file.name, integrity

    def answer(request: Request) -> Response:
        if request.path.endswith(".tgz"):
            return Response((folder / Path(request.path).name).read_bytes())
        if request.path not in documents:
            return Response({}, 404)
        manifest, file, integrity = documents[request.path]
        dist = {"tarball": f"http://{request.headers['Host']}/{file}", "integrity": integrity}
        versions = {manifest["version"]: manifest | {"dist": dist}}
        return Response({"name": manifest["name"], "dist-tags": {"latest": manifest["version"]}, "versions": versions})

    return answer


class Release:
    """The packages of one binary. Each way to install them gives one program, which is what its user types."""

    def __init__(self, lab: Lab, binary: Path, *options: str):
        self.lab = lab
        self.folder = build_packages(lab.directory)
        run_toolchain([PACKAGE_GATEWAY, *options, binary, self.folder], self.folder)
        self.wheels, self.tarballs = self.folder / "python", self.folder / "javascript"
        self.registry = lab.web(npm_registry(self.tarballs))
        self._npm = {"npm_config_cache": self.folder / "npm-cache", "npm_config_update_notifier": "false"}
        self._uv = {"UV_CACHE_DIR": self.folder / "uv-cache", "UV_PYTHON": python().resolve()}
        self._from_folder = ["--no-index", "--find-links", self.wheels]

    def uvx(self) -> Path:
        return self._alias("uvx", self._uv, UVX, "--quiet", *self._from_folder, "sandgate")

    def npx(self) -> Path:
        return self._alias("npx", self._npm | {"npm_config_registry": self.registry.url}, "npx", "--yes", "sandgate")

    def uv_tool(self) -> Path:
        places = {"UV_TOOL_DIR": self.folder / "uv-tools", "UV_TOOL_BIN_DIR": self.folder / "uv-bin"}
        self._install([UV, "tool", "install", *self._from_folder, "sandgate"], self._uv | places)
        return self.folder / "uv-bin" / "sandgate"

    def pip(self) -> Path:
        self._install([python(), "-m", "venv", "--without-pip", "venv"], {})
        pip = [python().resolve(), "-m", "pip", "--python", "venv/bin/python"]
        self._install([*pip, "install", "--no-compile", *self._from_folder, "sandgate"], {})
        return self.folder / "venv" / "bin" / "sandgate"

    def npm_global(self) -> Path:
        options = ["--global", "--prefix", self.folder / "npm", "--offline", "--ignore-scripts"]
        self._install(["npm", "install", *options, *self.tarballs.glob("*.tgz")], self._npm)
        return self.folder / "npm" / "bin" / "sandgate"

    def _install(self, command: list, env: dict) -> None:
        result = self.lab.run(command, **env)
        assert result.returncode == 0, result.stdout + result.stderr

    def _alias(self, name: str, env: dict, *command: object) -> Path:
        words = ["env", *(f"{key}={value}" for key, value in env.items()), *map(str, command)]
        path = self.lab.write(f"by-{name}/sandgate", f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        path.chmod(0o755)
        return path


def stripped(binary: Path, folder: Path) -> Path:
    """As a release's binary is. A debug build's symbols would only slow each install."""
    subprocess.run(["strip", "-o", folder / "stripped", binary], check=True)
    return folder / "stripped"


def is_running(pid: int) -> bool:
    """An orphan that has ended may stay a zombie, in a container with no init."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
