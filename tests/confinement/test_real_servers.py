"""Real MCP servers do their real work with the least that can be granted."""

import json
import re

from confinement.targets import GREETING, Target
from confinement.users import overview, upstream
from harness import NODE_BIN, ROOT, python


def installed(name):
    return python("servers").with_name(name)


def git(lab, *args):
    result = lab.run(["git", "-C", "repository", *args])
    assert result.returncode == 0, result.stderr
    return result.stdout


def serve(lab, **keys):
    gateway = lab.serve(upstream("server", prefix="", **keys))
    source = gateway.sources()["server"]
    assert source["ready"], source
    assert overview(gateway, "server")["confinement"] == "grants"
    return gateway


def test_the_file_server_has_only_the_granted_of_its_folders(lab):
    lab.write("shared/poem.txt", "An old pond")
    manual = lab.write("manuals/manual.txt", "Read me")
    diary = lab.write("private/diary.txt", "Dear diary")
    allow = {"write": ["shared"], "read": ["manuals"]}
    # The server itself would allow all three, and takes a relative path to be in the first.
    gateway = serve(lab, command=NODE_BIN / "mcp-server-filesystem", args=["shared", "manuals", "private"], allow=allow)

    assert gateway.call("create_directory", path="new").status == 200
    assert gateway.call("write_file", path="new/note.txt", content="A note").status == 200
    assert gateway.call("edit_file", path="poem.txt", edits=[{"oldText": "old", "newText": "icy"}]).status == 200
    assert gateway.call("move_file", source="poem.txt", destination="new/poem.txt").status == 200
    made = {file.name: file.read_text() for file in lab.directory.glob("shared/new/*")}
    assert made == {"note.txt": "A note", "poem.txt": "An icy pond"}
    assert "poem.txt" in gateway.call("search_files", path=".", pattern="**/*.txt").text
    assert gateway.call("read_text_file", path=str(manual)).text == "Read me"
    assert gateway.call("write_file", path=str(manual), content="No").failed("failed", "EACCES")
    assert gateway.call("read_text_file", path=str(diary)).failed("failed", "EACCES")


def remember(gateway):
    ada = {"name": "Ada", "entityType": "person", "observations": ["Wrote the first program"]}
    assert gateway.call("create_entities", entities=[ada]).status == 200


def test_the_memory_server_remembers_across_a_restart(lab):
    file = lab.write("memory/graph.jsonl", "")
    keys = {"command": NODE_BIN / "mcp-server-memory", "env": {"MEMORY_FILE_PATH": file}}
    gateway = serve(lab, **keys, allow={"write": ["memory"]})
    remember(gateway)
    gateway.stop()

    found = serve(lab, **keys, allow={"read": ["memory"]}).call("search_nodes", query="Ada").data
    assert found["entities"][0]["observations"] == ["Wrote the first program"]


def test_the_git_server_commits(lab):
    repository = lab.write("repository/README", "Hello\n").parent
    git(lab, "init", "--initial-branch", "main")
    git(lab, "config", "user.name", "Ada")
    git(lab, "config", "user.email", "ada@example.com")
    gateway = serve(lab, command=installed("mcp-server-git"), allow={"write": ["repository"]})

    def call(tool, **arguments):
        return gateway.call(tool, repo_path=str(repository), **arguments).text

    assert "README" in call("git_status")
    call("git_add", files=["README"])
    call("git_commit", message="Say hello")
    call("git_create_branch", branch_name="next")
    call("git_checkout", branch_name="next")
    lab.write("repository/README", "Goodbye\n")
    assert "+Goodbye" in call("git_diff_unstaged")
    assert "Say hello" in call("git_log")
    assert git(lab, "log", "--format=%s%d") == "Say hello (HEAD -> next, main)\n"


def converts_time(gateway):
    reply = gateway.call("convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    return "T21:00:00+09:00" in str(reply.parts)


def test_the_time_server_needs_no_grant(lab):
    assert converts_time(serve(lab, command=installed("mcp-server-time"), allow={}))


def test_the_fetch_server_reaches_one_api(lab):
    api, other = lab.enter_context(Target()), lab.enter_context(Target())
    gateway = serve(lab, command=installed("mcp-server-fetch"), args=["--allow-private-ips"], allow={"http": [api.url]})

    assert GREETING in gateway.call("fetch", url=f"{api.url}/greeting").text
    for url in (other.url, f"{api.url}/redirect?{other.url}"):
        assert GREETING not in str(gateway.call("fetch", url=url).body)
    assert other.connections == 0
    lines = [denial["line"] for denial in overview(gateway, "server")["denials"]]
    assert f'allow.http = ["{api.url}", "{other.url}"]' in lines


def test_npx_fetches_from_the_public_registry_with_nothing_more_written(user):
    package = "@modelcontextprotocol/server-memory"
    version = json.loads((ROOT / "tests" / "package.json").read_text())["devDependencies"][package]
    file = user.folder("memory") / "graph.jsonl"
    args, env = ["-y", f"{package}@{version}"], {"MEMORY_FILE_PATH": file}

    remember(serve(user, command="npx", args=args, env=env, allow={"write": ["memory"]}))

    assert "Ada" in file.read_text()


def test_uvx_fetches_from_the_public_registry_with_nothing_more_written(user):
    user.install_uv()
    pin = re.search(r"mcp-server-time==\S+", (ROOT / "tests" / "environments" / "servers.txt").read_text())[0]

    assert converts_time(serve(user, command="uvx", args=[pin], allow={}))
