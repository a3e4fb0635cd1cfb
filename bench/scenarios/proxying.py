"""MCP to MCP through Wasm policies, beside other proxies. The upstream is the native tool on rmcp."""

from harness import Lab, Process

from .. import calls, gateways, rivals, wrk
from ..calls import SESSIONS, STATELESS, WrongReply
from ..compare import Contender
from ..gateways import TOOL
from ..options import Options
from ..pairing import Judge, Pairing
from ..results import Result, Series, Verdict, paired

WORK = "MCP to MCP, through one Wasm policy"
POLICIES = ("no policy", "one policy", "two policies")
DENIED = ("secret", "private")
POLICY = """
[[policies]]
name = "{word}"
source = "builtin:rules"
config.rules = [{{ arguments = {{ text = "{word}*" }}, action = "deny" }}]
"""


def _upstream(lab: Lab) -> str:
    """One for each proxy, so that none is slowed by the sessions that another left open."""
    return f"{rivals.native(lab, 'mcp').url}/mcp"


def _contender(name: str, process: Process, revision: str, options: Options, path: str, tool: str) -> Contender:
    call = calls.mcp(process.url + path, tool, revision, sessions=options.connections)
    return wrk.contender(f"{name}, {revision}", process, call)


def config(lab: Lab, revision: str, policies: int) -> str:
    """Gives `TOOL` from a new upstream. Each policy denies one word."""
    upstream = f'upstreams.words = {{ mcp = "{_upstream(lab)}", mcp_version = "{revision}" }}\n'
    return upstream + "".join(POLICY.format(word=word) for word in DENIED[:policies])


def _sandgate(lab: Lab, options: Options, revision: str, policies: int = 1) -> Contender:
    gateway = gateways.serve(lab, config(lab, revision, policies))
    for word in DENIED[:policies]:
        if not gateway.call(TOOL, text=word).failed("denied"):
            raise WrongReply(f"the policy `{word}` does not see the call")
    name = f"Sandgate, {POLICIES[policies]}"
    return _contender(name, gateway.process, revision, options, "/mcp", TOOL)


def proxy(lab: Lab, options: Options) -> Result:
    """MCP to MCP through one policy, beside mcp-proxy, FastMCP's proxy and ContextForge"""
    rivals.install_ahead(options, "fastmcp", "contextforge", "mcp-proxy")
    ours = {revision: _sandgate(lab, options, revision) for revision in (STATELESS, SESSIONS)}
    work = {STATELESS: WORK, SESSIONS: f"{WORK}, in sessions"}
    pairing = Pairing(ours[STATELESS])
    if "fastmcp" in options.contenders:
        for shared, name in (("", "FastMCP's proxy"), ("yes", "FastMCP's proxy with one shared client")):
            process = rivals.python_app(lab, "fastmcp_proxy", options, UPSTREAM=_upstream(lab), SHARED=shared)
            theirs = _contender(f"{name}, {rivals.WORKERS}", process, STATELESS, options, "/mcp", "count_words")
            pairing.add(ours[STATELESS], theirs, WORK, name, 20)
    if "contextforge" in options.contenders:
        process = rivals.contextforge(lab, _upstream(lab))
        theirs = _contender("ContextForge, 1 worker", process, SESSIONS, options, "/mcp/", "words-count-words")
        pairing.add(ours[SESSIONS], theirs, work[SESSIONS], "ContextForge", 20)
    if "mcp-proxy" in options.contenders:
        for revision in ours:
            theirs = _contender("mcp-proxy", rivals.mcp_proxy(lab, _upstream(lab)), revision, options, "/", TOOL)
            pairing.add(ours[revision], theirs, work[revision], "mcp-proxy, with no policy", 1)
    return pairing.run(options)


def policy(lab: Lab, options: Options) -> Result:
    """the CPU that each policy adds to a call from MCP to MCP"""

    def extra_cpu(work: str, under: float) -> Judge:
        def judge(more: Series, fewer: Series) -> Verdict:
            extra = paired(more, fewer, lambda our, their: (our.cpu_micros / their.cpu_micros - 1) * 100)
            return Verdict(work, "the same call without it", extra, "under", under, "% more CPU")

        return judge

    none, one, two = (_sandgate(lab, options, STATELESS, policies) for policies in range(3))
    pairing = Pairing(none)
    pairing.judge(one, none, extra_cpu("The first Wasm policy on a proxied call", 25))
    pairing.judge(two, one, extra_cpu("One more Wasm policy on that call", 10))
    return pairing.run(options)
