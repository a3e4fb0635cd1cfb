"""Certificates from `openssl`."""

import os
from pathlib import Path

from .lab import Lab


def certificate(lab: Lab, name: str, *options: str) -> tuple[Path, Path]:
    """Writes NAME.pem, whose common name is NAME, and NAME.key. It signs itself, unless the options say otherwise."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    result = lab.run(["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options])
    assert result.returncode == 0, result.stderr
    return lab.directory / f"{name}.pem", lab.directory / f"{name}.key"


def signed_by(authority: str) -> list[str]:
    return ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key"]


def version_1(lab: Lab, name: str, *options: str) -> tuple[Path, Path]:
    """With no extensions, as `openssl x509 -req` made them before OpenSSL 3.2."""
    usage = lab.run(["openssl", "req", "-help"])
    insist = ["-x509v1"] if "-x509v1" in usage.stdout + usage.stderr else []
    files = certificate(lab, name, "-config", os.devnull, *insist, *options)
    assert "Version: 1 " in lab.run(["openssl", "x509", "-noout", "-text", "-in", files[0]]).stdout
    return files
