"""An npm registry and a Python index, each with one package: a prober that runs code while it is installed.

That code makes the `attempts`, each an action with its arguments, and leaves their outcomes in the package, where the
server reads them from the file that its variable `OUTCOMES` names.
"""

import base64
import hashlib
import io
import json
import tarfile
import uuid

from harness import PEERS, Request, Response

# No public registry has this name, should a fault ever send a request there.
PACKAGE = f"prober{uuid.uuid4().hex}"

INSTALL_SCRIPT = """
import { execFileSync } from "node:child_process";
import fs from "node:fs";
const attempt = (order) => JSON.parse(execFileSync(process.execPath, ["prober.mjs", "--once", JSON.stringify(order)]));
fs.writeFileSync("outcomes.json", JSON.stringify(JSON.parse(fs.readFileSync("attempts.json")).map(attempt)));
"""
NODE_MAIN = """#!/usr/bin/env node
process.env.OUTCOMES = new URL("outcomes.json", import.meta.url).pathname;
await import("./prober.mjs");
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BUILD_BACKEND = """
import json, zipfile
import prober

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name, info = "PACKAGE-1.0.0-py3-none-any.whl", "PACKAGE-1.0.0.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("outcomes.json", json.dumps([prober.attempt(*one) for one in json.load(open("attempts.json"))]))
        wheel.write("prober.py")
        wheel.write("main.py")
        wheel.write("PKG-INFO", f"{info}/METADATA")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\nPACKAGE = main:main\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
""".replace("PACKAGE", PACKAGE)
PYTHON_MAIN = """
import os
from prober import main
os.environ["OUTCOMES"] = os.path.join(os.path.dirname(__file__), "outcomes.json")
"""


def tarball(folder: str, files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size, entry.mode, entry.mtime = len(text.encode()), 0o755, 1_700_000_000
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def npm(attempts: list):
    manifest = {"name": PACKAGE, "version": "1.0.0", "bin": {PACKAGE: "main.mjs"}}
    manifest["scripts"] = {"postinstall": "node install.mjs"}
    files = {"package.json": json.dumps(manifest), "attempts.json": json.dumps(attempts, default=str)}
    files |= {"main.mjs": NODE_MAIN, "install.mjs": INSTALL_SCRIPT}
    archive = tarball("package", files | {"prober.mjs": (PEERS / "mcp_prober.mjs").read_text()})
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(archive).digest()).decode()}"

    def answer(request: Request) -> Response:
        if request.path == "/package.tgz":
            return Response(archive)
        if request.path != f"/{PACKAGE}":
            return Response({}, 404)
        dist = {"tarball": f"http://{request.headers['Host']}/package.tgz", "integrity": integrity}
        versions = {"1.0.0": manifest | {"dist": dist, "hasInstallScript": True}}
        return Response({"name": PACKAGE, "dist-tags": {"latest": "1.0.0"}, "versions": versions})

    return answer


def index(attempts: list):
    stem = f"{PACKAGE}-1.0.0"
    files = {"PKG-INFO": f"Metadata-Version: 2.2\nName: {PACKAGE}\nVersion: 1.0.0\n", "pyproject.toml": PYPROJECT}
    files |= {"attempts.json": json.dumps(attempts, default=str), "main.py": PYTHON_MAIN, "backend.py": BUILD_BACKEND}
    archive = tarball(stem, files | {"prober.py": (PEERS / "mcp_prober.py").read_text()})

    def answer(request: Request) -> Response:
        if request.path == f"/{stem}.tar.gz":
            return Response(archive)
        if request.path != f"/{PACKAGE}/":
            return Response(status=404)
        return Response(f'<a href="/{stem}.tar.gz">{stem}.tar.gz</a>', headers={"Content-Type": "text/html"})

    return answer
