"""What a server leaves behind does not widen what it gets at its next start."""

import json
import sys

# It says on stderr what it could do, and exits; `check` shows that.
TRYING = """
import os, sys
def attempt(action):
    try:
        return action()
    except OSError as error:
        return type(error).__name__
print("RESULT", attempt(lambda: {action}), file=sys.stderr)
"""


def config(lab, action, grants=""):
    lab.write("project/server.py", TRYING.format(action=action))
    return f'[upstreams.odd]\ncommand = {json.dumps(sys.executable)}\nargs = ["project/server.py"]\n{grants}'


def check(lab):
    return lab.cli("check").stdout


def test_a_link_in_its_own_code_grants_nothing(lab):
    secret = lab.write("private/note", "the note").parent
    lab.write("sandgate.toml", config(lab, f"open('{secret}/note').read()", 'allow.write = ["project"]'))
    (lab.directory / "project/node_modules").symlink_to(secret)
    assert "RESULT PermissionError" in check(lab)


def test_a_grant_through_such_a_link_is_an_error(lab):
    secret = lab.write("private/note", "the note").parent
    lab.write("sandgate.toml", config(lab, "1", 'allow.write = ["project", "project/in"]'))
    (lab.directory / "project/in").symlink_to(secret)
    assert "a link in it that a server could have made" in check(lab)


def test_a_config_that_is_a_link_cannot_be_replaced(lab):
    link = lab.directory / "sandgate.toml"
    link.symlink_to(lab.write("real/gateway.toml", config(lab, "os.remove('sandgate.toml')")))
    assert "Error" in check(lab).partition("RESULT")[2]
    assert link.is_symlink()
