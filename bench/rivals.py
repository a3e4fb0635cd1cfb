"""Starts each peer, set up for speed: no access log, no authentication and no rate limit."""

import json
import secrets
import urllib.request
from pathlib import Path

from harness import Lab, Process, free_port, python

from . import install, usage
from .options import Options
from .usage import CORES

APPS = Path(__file__).with_name("peers")
WORKERS = f"{CORES} workers"


def install_ahead(options: Options, *peers: str) -> None:
    """For a scenario that opens MCP sessions, which would expire while a peer is being installed."""
    wanted = set(peers).intersection(options.contenders)
    if "fastmcp" in wanted and not options.brief:
        install.venv("speedups")
    if "contextforge" in wanted:
        install.venv("contextforge")
    if "mcp-proxy" in wanted:
        install.crate("mcp-proxy")


def native(lab: Lab, server: str) -> Process:
    """`server` is `echo` or `mcp`."""
    port = free_port()
    return lab.spawn(server, [install.native(), server, port], port=port)


def _uvicorn(lab: Lab, interpreter: Path, app: str, workers: int, **env: object) -> Process:
    port = free_port()
    command = [interpreter, "-m", "uvicorn", app, "--app-dir", APPS, "--port", port, "--workers", workers]
    quiet = ["--no-access-log", "--log-level", "warning", "--timeout-worker-healthcheck", 120]
    process = lab.spawn(app.partition(":")[0], [*command, *quiet], port=port, **env)
    # The port opens with the first worker, while others may still be starting.
    usage.wait_until_quiet(process.popen.pid, pause=0.5)
    return process


def python_app(lab: Lab, module: str, options: Options, **env: object) -> Process:
    """Serves bench/peers/MODULE.py from the tests' main environment."""
    if not options.brief:
        [env["PYTHONPATH"]] = install.venv("speedups").glob("lib/*/site-packages")
        env |= {"UVICORN_LOOP": "uvloop", "UVICORN_HTTP": "httptools"}
    return _uvicorn(lab, python(), f"{module}:app", CORES, FASTMCP_LOG_LEVEL="ERROR", **env)


def mcp_proxy(lab: Lab, upstream: str) -> Process:
    port = free_port()
    config = f"""
        proxy = {{ name = "bench", separator = "__", listen = {{ host = "127.0.0.1", port = {port} }} }}
        observability.log_level = "warn"
        backends = [{{ name = "words", transport = "http", url = "{upstream}" }}]
    """
    return lab.spawn("mcp-proxy", [install.crate("mcp-proxy"), "--config", lab.write("proxy.toml", config)], port=port)


def contextforge(lab: Lab, upstream: str) -> Process:
    """Only with sessions does it keep its upstream connections. It then has one worker, because more need Redis."""
    switched_off = """
        AUTH_REQUIRED MCP_REQUIRE_AUTH CSRF_ENABLED RATE_LIMITING_ENABLED COMPRESSION_ENABLED ENABLE_METRICS
        DB_METRICS_RECORDING_ENABLED METRICS_AGGREGATION_ENABLED STRUCTURED_LOGGING_ENABLED TOKEN_USAGE_LOGGING_ENABLED
        CORRELATION_ID_ENABLED SECURITY_HEADERS_ENABLED MCPGATEWAY_A2A_ENABLED
    """
    passwords = (
        "JWT_SECRET_KEY AUTH_ENCRYPTION_SECRET BASIC_AUTH_PASSWORD PLATFORM_ADMIN_PASSWORD DEFAULT_USER_PASSWORD"
    )
    settings = dict.fromkeys(switched_off.split(), "false") | {
        "DATABASE_URL": f"sqlite:///{lab.directory}/contextforge.db",
        "USE_STATEFUL_SESSIONS": "true",
        "CACHE_TYPE": "memory",
        "LOG_LEVEL": "ERROR",
        "ALLOW_UNAUTHENTICATED_ADMIN": "true",
        "SSRF_ALLOW_LOCALHOST": "true",
    }
    settings |= {name: secrets.token_urlsafe(48) for name in passwords.split()}
    interpreter = install.venv("contextforge") / "bin" / "python"
    process = _uvicorn(lab, interpreter, "mcpgateway.main:app", 1, **settings)
    gateway = json.dumps({"name": "words", "url": upstream, "transport": "STREAMABLEHTTP", "visibility": "public"})
    request = urllib.request.Request(f"{process.url}/gateways", gateway.encode(), {"Content-Type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    return process
