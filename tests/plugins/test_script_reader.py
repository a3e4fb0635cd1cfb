"""The gateway reads a script with no compiler. It must find the compiler's schemas, and take out only the types."""

import json
import textwrap

import pytest

from harness import ROOT, Lab
from harness.guests import run_toolchain

TYPES = r"""
import type { Integer, Json, JsonObject } from "sandgate";

const SIZES = ["small", "large"] as const;
const LIMIT = 10;
enum Colour { Red = "red", Blue = "blue" }
enum Level { Low, High }
type Id = string;
interface Named {
  /** Who it is. */
  name: string;
}
interface Person extends Named {
  /**
   * In years.
   * @minimum 0
   * @maximum 150
   */
  age?: Integer;
  /** @format email */
  readonly mail: string | undefined;
  /** @pattern ^\d{4}$ */
  "post-code": string;
}
type Shape = { kind: "dot" } | { kind: "box"; side: number };

export function none() {}
export function scalars(a: string, b: number, c: boolean, d: null, e: Integer, f: Id, g: unknown, h: any, i: object) {}
export function defaults(a = "x", b = -1.5, c = true, d = LIMIT, e?: string, f: Integer = 3, g: string[] = []) {}
export function lists(a: string[], b: Array<number>, c: readonly boolean[], d: ReadonlyArray<Id>, e: string[][]) {}
export function tuples(a: [string, number?], b: [x: number, y: number], c: [string, ...number[]]) {}
export function choices(a: "x" | "y", b: 1 | 2, c: Colour, d: Level, e: (typeof SIZES)[number], f: true) {}
export function unions(a: string | number, b: boolean | null, c: string | string[], d: Shape, e: Id | undefined) {}
export function objects(a: Person, b: Named & { id: Id }, c: { [key: string]: number }, d: Record<string, Named>) {}
export function keyed(a: Record<"x" | "y", number>) {}
export function utilities(a: Partial<Named>, b: Required<{ x?: number }>, c: Readonly<Named>) {}
export function picked(a: Pick<Person, "name">, b: Omit<Person, "name" | "mail">) {}
export function anyJson(a: Json, b: JsonObject) {}
export function destructured({ name, age = 30 }: Person) {}
export function inferred({ a = 1, b: renamed = "x" } = {}) {}
export const arrow = async (text: string): Promise<string> => text;
export const expression = function (text: string) {};
export const notATool = 5;
function hidden(text: string) {}
export { hidden as parseHTMLPage2Text };

/**
 * First line,
 * and the second.
 *
 * Write to a@example.com, or see `@name`.
 *   - an indented item
 * @param text - After a hyphen,
 * and on two lines.
 * @param count How many.
 * @returns Nothing.
 * @name other-name
 * @idempotent
 */
export function documented(text: string, count: number) {}

/** Short. @readonly */
// A remark.
export function oneLine(/** Beside it. */ text: string) {}

/** Like {@link none}, but more. */
export function linked() {}
"""

JSDOC = r"""
/** @import { Integer } from "sandgate" */

/**
 * @typedef {object} Line
 * @property {string} item What to buy.
 * @property {Integer} [count] How many.
 */
/** @typedef {"slow" | "fast"} Speed */
/** @typedef {{ city: string, floor?: number }} Address */

/**
 * @param {Line[]} lines The lines.
 * @param {Address} to
 * @param {Speed} [speed] - How soon.
 */
export function named(lines, to, speed = "slow") {}

/**
 * @param {*} a
 * @param {?string} b
 * @param {!number} c
 * @param {Array.<string>} d
 * @param {Object.<string, number>} e
 * @param {(string|number)} f
 * @param {string=} g
 */
export function olderSpellings(a, b, c, d, e, f, g) {}

/**
 * @param {String} a
 * @param {Number} b
 * @param {Boolean} c
 */
export function capitals(a, b, c) {}

/**
 * @param {object} options
 * @param {string} options.text The text.
 * @param {number} [options.limit] At most.
 */
export function nested({ text, limit = 5 }) {}

/**
 * @param {object[]} people
 * @param {string} people[].name
 */
export function items(people) {}

/** @param {{ text: string }} input */
export const arrow = ({ text }) => text;

/** @param {import("sandgate").Integer} count */
export function imported(count) {}

/**
 * @param {number} [limit=10] At most.
 * @param {string} [text]
 */
export function optional(limit = 10, text) {}

/**
 * @param {{
 *   a: string,
 *   b: number[],
 * }} value On several lines.
 */
export function wrapped(value) {}

export function inline(/** @type {string} */ text) {}
"""

SOURCES = {
    "guest.ts": (ROOT / "tests" / "guests" / "typescript" / "sdk_tools.ts").read_text(),
    "types.ts": TYPES,
    "jsdoc.js": JSDOC,
}

# Each is the top level of a script, and sets `value`.
ERASED = {
    "casts": (
        "const value = [1 as unknown as string, <number>2, { a: 3 } satisfies object, [4]![0]!] as const",
        [1, 2, {"a": 3}, 4],
    ),
    "generics": (
        """
        const same = <T,>(x: T): T => x, map = new Map<string, Array<number>>([["a", [1]]]), bound = same<number>
        function tag<T>(parts: TemplateStringsArray, x: T) { return parts[0] + x }
        const value = [same<string>("a"), map.get("a"), bound(2), tag<number>`n${3}`, same?.<number>(4), 1 < 2]
        """,
        ["a", [1], 2, "n3", 4, True],
    ),
    "arrows": (
        """
        const long = (a: number): {
          a: number
        } => ({ a })
        function make() { return <
          T
        >(x: T) => x }
        const cast = () => <object>{ b: 2 }
        const value = [long(1), make()(3), cast(), true ? (x?: number): number => 1 : null].slice(0, 3)
        """,
        [{"a": 1}, 3, {"b": 2}],
    ),
    "no_semicolons": (
        """
        let value = [1] as number[]
        type A = string
        ;[2].forEach((x) => value.push(x))
        interface B {}
        (value as number[]).push(3)
        let late!: number
        declare const absent: number
        value.push(4)
        """,
        [1, 2, 3, 4],
    ),
    "classes": (
        """
        interface Sized { size(): number }
        abstract class Base<T> implements Sized {
          abstract kind: string
          declare absent: T
          protected static readonly count?: number = 1
          constructor(public readonly a: number, private b = 2) {}
          abstract size(): number
          [key: string]: unknown
        }
        class Box extends Base<string> implements Sized, Object {
          override kind = "box"
          private ["c"]!: number
          #d: number = 4
          constructor(protected e?: number) { super(1); this.c = this.e! - 2 }
          size(): number
          size(by?: number) { return this.#d }
          public get twice(): number { return this.size() * 2 }
          private async *each<T>(this: Box) {}
        }
        const value = [{ ...new Box(5) }, new Box().twice]
        """,
        [{"a": 1, "b": 2, "kind": "box", "c": 3, "e": 5}, 8],
    ),
    "field_from_parameter": (
        """
        class Account { twice = () => this.n * 2; constructor(private n: number) {} }
        const value = new Account(2).twice()
        """,
        4,
    ),
    "enums": (
        """
        enum A { X, Y = 5, Z, "w-w" = -1 }
        export const enum B { On = "on" }
        declare enum C { Absent }
        function local() { enum A { Q = 9 } return A.Q }
        const value = [A.X, A.Z, A[5], A["w-w"], B.On, local()]
        """,
        [0, 6, "Y", -1, "on", 9],
    ),
    "functions": (
        """
        function pick(x: string): string
        function pick(x: number): number
        function pick(this: void, x: unknown, ...rest: number[]) { return x }
        function check(x: unknown): asserts x is string {}
        const { a, b = 2 }: { a: number; b?: number } = { a: 1 }
        let caught: unknown
        try { throw 3 } catch (error: unknown) { caught = error }
        for (const x of [4] as number[]) (caught as number) += x
        const value = [pick("a"), a, b, caught]
        """,
        ["a", 1, 2, 7],
    ),
    "imports": (
        """
        import type { Thing } from "./absent"
        import { type Integer, Content, Json, Failure as Refusal } from "sandgate"
        import * as sandgate from "sandgate"
        type Own = Json
        export type { Thing }
        export { Own }
        declare global { var absent: number }
        declare module "other" {}
        const value = [new Refusal("no").kind, typeof sandgate.kv]
        """,
        ["failed", "object"],
    ),
    "text": (
        """
        type Größe = "日本" | `a${string}`
        const value: Größe[] = ["x as y: z<T>", /<T>(a: b)!/.source, `${1 as number}é`] // as const
        """,
        ["x as y: z<T>", "<T>(a: b)!", "1é"],
    ),
    "precedence": ("const value = [(1 + 1 as number) * 3, 2 * (3 satisfies number), <number>-1 + 2]", [6, 6, 1]),
}

REFUSED = {
    "syntax.js": ("\n\nexport function f( {", "syntax.js: line 3"),
    "types_in_js.js": ("\nexport function f(text: string) {}", "line 2"),
    "untyped.js": ("\nexport function f(text) {}", "line 2", "`text` needs a type"),
    "npm.js": ('\nimport pad from "left-pad";\nexport const f = () => pad();', "line 2", "left-pad", "plugin build"),
    "node.ts": ('\nimport fs from "node:fs";\nexport const f = () => fs;', "line 2", "node:fs"),
    "sibling.js": ('\nexport * from "./other.js";', "line 2", "./other.js", "plugin build"),
    "default.js": ("\nexport default function () {}", "line 2", "by name"),
    "date.ts": ("\nexport function f(when: Date) {}", "line 2", "`Date` has no JSON form"),
    "misspelt.ts": ("\nexport function f(order: Ordre) {}", "line 2", "Ordre"),
    "recursive.ts": ("type T = { next?: T };\nexport function f(t: T) {}", "line 2", "contains itself"),
    "computed.ts": ("type T = { a: 1 };\nexport function f(key: keyof T) {}", "line 2", "keyof T", "plugin build"),
    "wrapped.ts": (
        "const logged = <F,>(f: F) => f;\nexport const f = logged((text: string) => text);\nexport function g() {}",
        "line 2",
        "plugin build",
    ),
    "rest.ts": ("\nexport function f(...all: string[]) {}", "line 2", "plain name"),
    "twice.js": ("export function aB() {}\nexport function a_b() {}", "line 2", "a_b"),
    "namespace.ts": ("\nnamespace N { export const a = 1 }\nexport function f() {}", "line 2", "plugin build"),
    "decorator.ts": ("\n@sealed class A {}\nexport function f() {}", "line 2", "plugin build"),
    "commonjs.js": ("module.exports = { f() {} };", "export function"),
    "empty.js": ("", "no tool"),
    "both.js": ("export function beforeCall() {}\nexport function toolsFor() {}", "policy and of a translator"),
    "half.js": ("export function toolsFor() {}", "messageFor"),
    "redeclared.js": ("let a;\nlet a;\nexport function f() {}", "redeclared.js:2"),
    "missing.js": ('import { kvv } from "sandgate";\nexport const f = () => kvv;', "kvv"),
}


def stem(file):
    return file.partition(".")[0]


def serve(lab, scripts):
    for file, source in scripts.items():
        lab.write(file, source)
    return lab.serve("".join(f'plugins.{stem(file)}.source = "{file}"\n' for file in scripts))


@pytest.fixture(scope="module")
def gateway(module_lab):
    erased = {
        f"{name}.ts": f"{textwrap.dedent(code)}\nexport const get = () => value" for name, (code, _) in ERASED.items()
    }
    return serve(module_lab, SOURCES | erased)


def unordered(value, key=None):
    """The compiler lists the members of a union in the order in which it first met each type."""
    if isinstance(value, dict):
        return {name: unordered(each, name) for name, each in value.items()}
    if isinstance(value, list):
        items = [unordered(each) for each in value]
        return items if key == "prefixItems" else sorted(items, key=lambda each: json.dumps(each, sort_keys=True))
    return value


@pytest.mark.parametrize("file", SOURCES)
def test_the_tools_are_those_that_the_compiler_finds(lab, gateway, file):
    lab.write(file.replace(stem(file), "plugin"), SOURCES[file])
    run_toolchain(["node", ROOT / "sdk" / "javascript" / "build.mjs", "out.json", "--engine", "quickjs"], lab.directory)
    built = [each["tool"] for each in json.loads((lab.directory / "out.json").read_text())["tools"]]
    assert not gateway.sources()[stem(file)].get("error")

    read = {
        name.partition("__")[2]: tool for name, tool in gateway.tools().items() if name.startswith(stem(file) + "__")
    }
    assert set(read) == {tool["name"] for tool in built}
    for tool in built:
        own = read[tool["name"]]
        assert unordered(own["inputSchema"]) == unordered(tool["inputSchema"]), tool["name"]
        assert (own.get("description", ""), own["annotations"]) == (tool["description"], tool["extra"]["annotations"])


@pytest.mark.parametrize("name", ERASED)
def test_typescript_means_the_same_without_its_types(gateway, name):
    assert not gateway.sources()[name].get("error")
    assert gateway.call(f"{name}__get").data == ERASED[name][1]


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("refused")) as lab:
        return serve(lab, {file: source for file, (source, *_) in REFUSED.items()}).sources()


@pytest.mark.parametrize("file", REFUSED)
def test_a_refusal_says_where_and_why(refusals, file):
    for words in REFUSED[file][1:]:
        assert words in refusals[stem(file)]["error"]
