"""The SDKs' packages build, install and give types. `sdk_builds.py` has the slow part."""

import pytest

from harness import NODE_BIN, python
from release.authors import VERSION, build_packages, start_in_python, start_in_typescript


@pytest.fixture(scope="module")
def packages(module_lab):
    return build_packages(module_lab.directory)


def test_the_wheel_can_be_imported_and_has_types(lab, packages):
    commands = start_in_python(lab, packages / f"python/sandgate-{VERSION}-py3-none-any.whl", "--offline")
    lab.write(
        "unit.py",
        """
        from unittest import mock
        import plugin

        with mock.patch("sandgate.kv.update", lambda key, change, default: change(10)):
            print(plugin.count_words("one two three"))
        """,
    )
    unit = lab.run([commands / "python", "unit.py"])
    assert unit.stdout == "13\n", unit.stderr
    assert "Usage" in lab.run([commands / "sandgate-build"]).stderr

    lab.write("wrong.py", "from sandgate import kv\nkv.get(7)\n")
    mypy = [python().with_name("mypy"), "--strict", "--python-executable", commands / "python"]
    error, summary = lab.run([*mypy, "plugin.py", "wrong.py"]).stdout.splitlines()
    assert error.startswith('wrong.py:2: error: Argument 1 to "get" has incompatible type "int"'), summary


def test_the_tarball_has_types(lab, packages):
    tarball = packages / f"javascript/sandgate-{VERSION}.tgz"
    commands = start_in_typescript(lab, tarball, "--offline")
    assert "Usage" in lab.run([commands / "sandgate-build"]).stderr

    lab.write("wrong.ts", 'import { kv } from "sandgate";\nkv.get(7);\n')
    for module in ("preserve", "nodenext"):
        tsc = [NODE_BIN / "tsc", "--noEmit", "--strict", "--target", "es2023", "--module", module]
        (error,) = lab.run([*tsc, "plugin.ts", "wrong.ts"]).stdout.splitlines()
        assert error.startswith("wrong.ts(2,8): error TS2345")
