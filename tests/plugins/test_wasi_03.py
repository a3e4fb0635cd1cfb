"""A component for WASI 0.3, which the sandbox does not run."""

import pytest

from harness import NODE_BIN

COMPONENTS = {
    "with a stream": """
        (component (import "wasi:cli/stdout@0.3.0" (instance
          (type $bytes (stream u8))
          (export "write-via-stream" (func (param "data" $bytes))))))
    """,
    "with an async function": """
        (component (import "wasi:clocks/monotonic-clock@0.3.0" (instance
          (export "wait-for" (func async (param "how-long" u64))))))
    """,
    "with neither": """
        (component (import "wasi:random/random@0.3.0" (instance (export "get-random-u64" (func (result u64))))))
    """,
}


@pytest.mark.parametrize("kind", COMPONENTS)
def test_its_error_names_its_version_and_ours(lab, kind):
    built = lab.run([NODE_BIN / "jco", "parse", lab.write("new.wat", COMPONENTS[kind]), "-o", "new.wasm"])
    assert built.returncode == 0, built.stderr
    source = lab.serve('plugins.new.source = "new.wasm"').sources()["new"]
    assert not source["ready"]
    assert all(version in source["error"] for version in ("0.3", "0.2")), source["error"]
