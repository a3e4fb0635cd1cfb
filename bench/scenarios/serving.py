"""The Rust skill over each HTTP protocol, beside a server that has no sandbox."""

from harness import Lab, Process

from .. import calls, gateways, rivals, wrk
from ..calls import REVISIONS, SESSIONS, STATELESS
from ..compare import Contender
from ..gateways import TOOL
from ..options import Options
from ..pairing import Pairing
from ..results import Result


def rest(lab: Lab, options: Options) -> Result:
    """the Rust skill over REST, beside a bare axum echo"""
    gateway = gateways.serve(lab, gateways.words())
    ours = wrk.contender("Sandgate", gateway.process, calls.rest(gateway.url, TOOL))
    pairing = Pairing(ours)
    if "axum" in options.contenders:
        axum = rivals.native(lab, "echo")
        theirs = wrk.contender("axum", axum, calls.echo(axum.url))
        pairing.add(ours, theirs, "Rust skill over REST", "a bare axum JSON echo", 0.5)
    return pairing.run(options)


def mcp(lab: Lab, options: Options) -> Result:
    """the Rust skill over MCP, beside rmcp, FastMCP and --mcp-url"""

    def contender(name: str, process: Process, tool: str, revision: str) -> Contender:
        call = calls.mcp(f"{process.url}/mcp", tool, revision, sessions=options.connections)
        return wrk.contender(f"{name}, {revision}", process, call)

    rivals.install_ahead(options, "fastmcp")
    ours = {
        revision: contender("Sandgate", gateways.serve(lab, gateways.words()).process, TOOL, revision)
        for revision in REVISIONS
    }
    work = {STATELESS: "Rust skill over MCP", SESSIONS: "Rust skill over MCP, in sessions"}
    pairing = Pairing(ours[STATELESS])
    if "rmcp" in options.contenders:
        for revision in (STATELESS, SESSIONS):
            theirs = contender("rmcp", rivals.native(lab, "mcp"), "count_words", revision)
            pairing.add(ours[revision], theirs, work[revision], "the same tool, native, on rmcp", 1)
    if "fastmcp" in options.contenders:
        fastmcp = rivals.python_app(lab, "fastmcp_tool", options)
        theirs = contender(f"FastMCP, {rivals.WORKERS}", fastmcp, "count_words", STATELESS)
        pairing.add(ours[STATELESS], theirs, work[STATELESS], "the same tool on FastMCP", 30)
    if other := options.other:
        call = calls.mcp(
            other.url,
            other.tool,
            other.revision,
            sessions=options.connections,
            arguments=other.arguments,
            text=other.text,
        )
        theirs = wrk.contender(f"Your server, {other.revision}", None, call)
        pairing.add(ours[other.revision], theirs, work[other.revision], f"`{other.tool}` on your server")
    return pairing.run(options)


def a2a(lab: Lab, options: Options) -> Result:
    """a direct A2A call that is stored in SQLite, beside an echo agent on a2a-sdk"""
    gateway = gateways.serve(lab, gateways.words())
    ours = wrk.contender("Sandgate", gateway.process, calls.a2a_send(gateway.url, TOOL))
    pairing = Pairing(ours)
    if "a2a-sdk" in options.contenders:
        agent = rivals.python_app(lab, "a2a_echo", options)
        call = calls.a2a_send(agent.url, TOOL, text=f"echo: {calls.TEXT}")
        theirs = wrk.contender(f"a2a-sdk, {rivals.WORKERS}", agent, call)
        pairing.add(ours, theirs, "Direct A2A call, stored in SQLite", "an in-memory echo agent on a2a-sdk", 15)
    return pairing.run(options)
