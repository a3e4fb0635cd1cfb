"""A script's globals are those of the web: the same code gives the same values there and in Node."""

import json
import time

import pytest

from harness import Response, eventually

PLUGIN = """
/** @param {string} code */
export async function evaluate(code) {
  const AsyncFunction = evaluate.constructor;
  try {
    return JSON.stringify({ value: await new AsyncFunction(code)() });
  } catch (error) {
    return JSON.stringify({ threw: error.name });
  }
}
"""

IN_NODE = """
import { readFileSync } from "node:fs";
import { evaluate } from "./globals.mjs";

const results = {};
for (const code of JSON.parse(readFileSync(0, "utf8"))) results[code] = JSON.parse(await evaluate(code));
console.log(JSON.stringify(results));
"""

URLS = [
    "const u = new URL('HTTPS://a:b@Bücher.example:443/x/../ä b?q=ü#f'); return [u, u.origin, u.host, u.port, u.hash]",
    "return [new URL('../c?d', 'http://h/a/b/'), `${new URL('x', new URL('http://h'))}`, new URL('data:,a').origin]",
    "return new URL('/relative')",
    "return [URL.canParse('x'), URL.canParse('x', 'http://h')]",
    "const u = new URL('http://h'); Object.assign(u, {port: 81, pathname: 'a b', hash: 'c', username: 'd'}); return u",
    "const u = new URL('http://h:1'); u.protocol = 'https'; u.host = 'i:2'; u.port = 'none'; return u",
    "const u = new URL('http://h?a=1'); u.searchParams.append('b c', 'd&é'); u.searchParams.delete('a'); return u",
    "const u = new URL('http://h?a=1'); u.searchParams.delete('a'); return u",
    "const u = new URL('http://h?a=1'), p = u.searchParams; u.search = 'b=2'; p.set('c', 3); return [u, [...p]]",
    "const u = new URL('http://h?a=1'), p = u.searchParams; u.href = 'http://i?z'; return [...p]",
    "return [...new URLSearchParams('?a=1=2&&b&c=%zz+%C3%A9%FF&=d')]",
    "return `${new URLSearchParams({a: `!'()~*-._ +`, b: 1, c: '\\ud800😀'})}`",
    "const p = new URLSearchParams('b=1&a=2&b=3&a=1'); p.sort(); p.set('b', 4); return [`${p}`, p.size, p.getAll('a')]",
    "const p = new URLSearchParams([['a', 1], ['a', 2]]); p.delete('a', 1); return [p.has('a', 2), p.get('b')]",
    "return new URLSearchParams([['a']])",
]

CODECS = [
    "return [[...new TextEncoder().encode('aé😀\\ud800')], new TextEncoder().encode().length]",
    "return new TextEncoder().encodeInto('a😀é', new Uint8Array(6))",
    "return new TextDecoder().decode(new Uint8Array([0xef, 0xbb, 0xbf, 97, 0xff, 0xe2, 0x82]))",
    "return new TextDecoder('UTF8', {ignoreBOM: true}).decode(new Uint8Array([0xef, 0xbb, 0xbf]).buffer)",
    "return new TextDecoder().decode(new DataView(new Uint8Array([97, 98, 99]).buffer, 1, 1))",
    "return new TextDecoder('utf-8', {fatal: true}).decode(new Uint8Array([0xe2, 0x82]))",
    """const decoder = new TextDecoder('utf-8', {fatal: true}), bytes = new TextEncoder().encode('\\ufeffé😀\\ufeff');
       return [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), {stream: true}))""",
    "const d = new TextDecoder(); return [d.decode(Uint8Array.of(0xe2), {stream: true}), d.decode(), d.decode()]",
    "return new TextDecoder('no-such')",
    "return new TextDecoder().decode('text')",
    "return [btoa('é'), atob('6Q==')]",
]

VALUES = [
    "return /^[\\da-f]{8}-[\\da-f]{4}-4[\\da-f]{3}-[89ab][\\da-f]{3}-[\\da-f]{12}$/.test(crypto.randomUUID())",
    "const a = new Uint32Array(9); crypto.getRandomValues(a.subarray(1)); return [a[0], a.some(Boolean)]",
    "return crypto.getRandomValues(new Uint8Array(65536)).length",
    "return crypto.getRandomValues(new Uint8Array(65537))",
    "return crypto.getRandomValues(new Float32Array(1))",
    "const t = performance.now(); await new Promise((r) => setTimeout(r, 30)); return performance.now() - t >= 25",
    "const a = {list: [1]}; a.self = a; const b = structuredClone(a); return [b.self === b, b.list !== a.list, b.list]",
    """const values = [new Map([[1, new Set([2])]]), new Date(5), /a/g, Int8Array.of(1, 2).subarray(1)];
       const [m, d, r, b] = structuredClone(values);
       return [[...m.get(1)], d, `${r}`, [...b], b.buffer.byteLength]""",
    "const e = structuredClone(new RangeError('a', {cause: 1})); return [e instanceof RangeError, e.message, e.cause]",
    "return structuredClone({f() {}})",
    "return [new URL('http://h'), new Headers(), new Response()].map((x) => Object.prototype.toString.call(x))",
]

SIGNALS = [
    """const c = new AbortController(), seen = []; c.signal.addEventListener('abort', (e) => seen.push(e.type));
       c.abort(); c.abort(1); return [seen, c.signal.aborted, c.signal.reason.name]""",
    "const c = new AbortController(), s = AbortSignal.any([c.signal]); c.abort('why'); return s.reason",
    "const s = AbortSignal.timeout(1); await new Promise((r) => setTimeout(r, 20)); s.throwIfAborted()",
]

MESSAGES = [
    "const h = new Headers({B: ' 1 ', a: 2}); h.append('b', 3); return [[...h], h.get('B'), h.has('c'), [...h.keys()]]",
    "const h = new Headers([['Set-Cookie', 'a'], ['set-cookie', 'b']]); return [[...h], h.getSetCookie()]",
    "return new Headers({'a b': 1})",
    "return new Headers({a: 'b\\nc'})",
    "const r = Response.json([1], {status: 404}); return [r.ok, [...r.headers], await r.clone().json(), r.bodyUsed]",
    "const r = new Response('a'); await r.text(); return r.text()",
    "return new Response('a', {status: 204})",
    "return new Request('http://h', {body: 'a'})",
    "const r = new Request('http://h', {method: 'put', body: 'a'}); return [r.url, r.method, await r.clone().text()]",
]

FETCHES = [
    "const r = await fetch('WEB/a?b#c'); return [r.status, r.ok, r.url, r.headers.get('X-Mark'), await r.json()]",
    "return (await fetch(new URL('WEB'), {method: 'POST', body: new URLSearchParams({a: 'b c'})})).json()",
    "return (await fetch(new Request('WEB', {method: 'PUT', body: 'é'}))).json()",
    "return (await fetch('WEB', {method: 'POST', body: Uint8Array.of(97, 98).subarray(1)})).json()",
    "const r = await fetch('WEB/missing'); return [r.status, r.ok, (await r.arrayBuffer()).byteLength]",
    "const r = await fetch('WEB/empty'); return [r.status, await r.text()]",
    "return (await fetch('WEB/moved')).json()",
    "return Promise.all([1, 2, 3].map(async (n) => (await (await fetch(`WEB/${n}`)).json()).path))",
    "return fetch('WEB/slow', {signal: AbortSignal.timeout(100)})",
    "return (await fetch('WEB', {signal: AbortSignal.timeout(600_000)})).status",
    "return fetch('WEB', {signal: AbortSignal.abort()})",
    "return fetch('nowhere')",
]

CASES = URLS + CODECS + VALUES + SIGNALS + MESSAGES + FETCHES

LOGGED = [
    "'a', 1, -0, 2n, null, undefined, Symbol('s'), [], {}",
    "'%s is %d%%, %j %o', 'a', '42', {b: 1}, 'c', 'more'",
    "{a: ['b', {c: 1n}], 'd-e': \"it's\", get f() {}}",
    "new Map([['a', new Set([1])]]), Uint8Array.of(1), new Date(0), /a/g",
    "function f() {}, class A {}, new (class B { c = 1 })(), Object.create(null)",
]


def answer(request):
    if request.path == "/slow":
        time.sleep(2)
    special = {
        "/missing": Response("none", 404),
        "/empty": Response(status=204),
        "/moved": Response(status=302, headers={"Location": "/here"}),
    }
    kind = request.headers["Content-Type"]
    echo = {"method": request.method, "path": request.path, "type": kind, "body": request.body.decode()}
    return special.get(request.path) or Response(echo, headers={"X-Mark": "1"})


@pytest.fixture(scope="module")
def web(module_lab):
    return module_lab.web(answer)


@pytest.fixture(scope="module")
def script(module_lab):
    return module_lab.write("globals.mjs", PLUGIN)


@pytest.fixture(scope="module")
def gateway(module_lab, script, web):
    config = 'plugins.globals = { source = "${SCRIPT}", allow.http = ["${WEB}"] }'
    return module_lab.serve(config, SCRIPT=script, WEB=web.url)


@pytest.fixture(scope="module")
def in_node(module_lab, script, web):
    codes = json.dumps([code.replace("WEB", web.url) for code in CASES])
    result = module_lab.run(["node", module_lab.write("in_node.mjs", IN_NODE)], stdin=codes)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def evaluate(gateway, code):
    return json.loads(gateway.call("globals__evaluate", code=code).text)


@pytest.mark.parametrize("code", CASES)
def test_a_script_agrees_with_node(gateway, in_node, web, code):
    code = code.replace("WEB", web.url)
    assert in_node[code].get("threw") not in ("SyntaxError", "ReferenceError")
    assert evaluate(gateway, code) == in_node[code]


@pytest.mark.parametrize("values", LOGGED)
def test_the_console_writes_what_nodes_does(module_lab, values):
    config = module_lab.write("code.toml", 'plugins.code.source = "builtin:code"')
    code = f"console.log({values})"
    ours = module_lab.cli("call", "--config", config, "code__run", json.dumps({"code": code}))
    assert ours.stdout == "Logs:\n" + module_lab.run(["node", "--eval", code]).stdout, ours.stderr


def test_the_console_goes_to_the_log(gateway):
    evaluate(gateway, "const a = {name: 'ring'}; a.self = a; console.warn(a, new RangeError('too far'))")
    eventually(lambda: "{ name: 'ring', self: [Circular] } RangeError: too far" in gateway.log)


def test_a_refusal_has_the_gateways_sentence(gateway, module_lab):
    other = module_lab.web(answer)
    code = f"return fetch('{other.url}').catch((error) => [error.name, error.cause.kind, error.message])"
    name, kind, message = evaluate(gateway, code)["value"]
    assert (name, kind, other.requests) == ("TypeError", "denied", [])
    assert "allow.http" in message


@pytest.mark.parametrize(
    ("code", "named"),
    [("new TextDecoder('latin1')", "latin1"), ("await fetch('WEB', {redirect: 'manual'})", "manual")],
)
def test_what_is_missing_is_named(gateway, web, code, named):
    code = f"try {{ {code.replace('WEB', web.url)} }} catch (error) {{ return error.message }}"
    assert named in evaluate(gateway, code)["value"]
