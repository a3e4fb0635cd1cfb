import { callTool, dropTimers, finishTimers, format, load, searchTools, settled } from "sandgate:code";
import { Content, Failure } from "sandgate";
// plugins/code/declarations.js
/** @import { Json, Tool } from "sandgate" */
/** Budgets, in characters. Only the best matches are declared, since a model is sent them again in each turn. */
const BUDGETS = {
	description: 600,
	args: 2400,
	result: 1600,
	summary: 100
};
const DECLARED = 3;
/** A field's description is cut to the first of these lengths at which the whole type fits. */
const NOTE_LENGTHS = [
	160,
	60,
	0
];
/** Bounds on the work for one type, in schemas within each other and in schemas read. */
const DEEPEST = 16;
const MOST_STEPS = 4e3;
/** The room that the values of an `enum` have, however little or much is left. */
const ENUM_ROOM = {
	least: 120,
	most: 600
};
const IDENTIFIER = /^[a-z_$][\w$]*$/i;
/** A result's fields are cut from the end, so what names a thing goes first, and links go last. */
const NAME = /^(name|title|login|username)$/;
const LINK = /(^|_)(url|uri|href|links)$|[a-z](Url|Uri)$/;
/** @param {Tool[]} tools The best match first. */
function declarationsOf(tools) {
	const declarations = tools.slice(0, DECLARED).map(declarationOf);
	const others = tools.slice(DECLARED).map(({ name, description }) => {
		return `// ${name}: ${shortened(description.split("\n")[0], BUDGETS.summary)}`;
	});
	const list = others.length ? [["// Search for one of these by name to see its declaration:", ...others].join("\n")] : [];
	return [...declarations, ...list].join("\n\n");
}
/** @param {Tool} tool */
function declarationOf({ name, description, inputSchema, extra }) {
	const path = IDENTIFIER.test(name) ? `tools.${name}` : `tools[${JSON.stringify(name)}]`;
	const args = typeOf(inputSchema, BUDGETS.args, true);
	const result = typeOf(resultOf(extra?.outputSchema), BUDGETS.result, false);
	const signature = `${path}(${args === "{}" ? "" : `args: ${args}`}): Promise<${result}>`;
	return [comment(shortened(description, BUDGETS.description)), signature].filter(Boolean).join("\n");
}
/**
* A REST operation's list is described as `{result?: [...]}`, since MCP's results are objects. A program gets it bare.
* @param {Json} schema
*/
function resultOf(schema) {
	const { type, properties, ...others } = schema ?? {};
	return type === "object" && String(Object.keys({
		...properties,
		...others
	})) === "result" && properties?.result?.type === "array" ? properties.result : schema;
}
/**
* @param {Json} schema
* @param {number} room
* @param {boolean} isInput
*/
function typeOf(schema, room, isInput) {
	let type = "";
	for (const noteLength of isInput ? NOTE_LENGTHS : [0]) {
		const writer = new Writer(schema, noteLength, isInput);
		type = writer.type(schema, room, []);
		if (!writer.hasCut) break;
	}
	return type;
}
var Writer = class {
	hasCut = false;
	#steps = 0;
	/**
	* @param {Json} root What `$ref` points into.
	* @param {number} noteLength
	* @param {boolean} isInput Whether to show defaults, and to keep required fields before others.
	*/
	constructor(root, noteLength, isInput) {
		this.root = root;
		this.noteLength = noteLength;
		this.isInput = isInput;
	}
	/**
	* @param {Json} schema
	* @param {number} room
	* @param {Json[]} within The schemas that are being written.
	*/
	type(schema, room, within) {
		return this.#choices(schema, room, within).join(" | ");
	}
	/**
	* The members of the union that the schema is.
	* @param {Json} given
	* @param {number} room
	* @param {Json[]} within
	* @returns {string[]}
	*/
	#choices(given, room, within) {
		if (given === false) return ["never"];
		const schema = this.#flat(given, 0);
		if (within.length > DEEPEST || this.#steps++ > MOST_STEPS) return ["unknown"];
		const identity = schema.properties ?? schema.items ?? schema.anyOf ?? schema.oneOf;
		if (identity && within.includes(identity)) return [schema.properties ? "object" : "unknown"];
		const path = [...within, identity];
		const { anyOf, oneOf, ...shared } = schema;
		const values = "const" in schema ? [schema.const] : listOf(schema.enum);
		const branches = listOf(anyOf ?? oneOf);
		let choices;
		if (values.length) choices = values.map((value) => JSON.stringify(value));
		else if (branches.some((branch) => Object.keys(branch ?? {}).some((key) => key !== "required"))) {
			const share = room / (branches.filter((branch) => branch?.type !== "null").length || 1);
			choices = branches.flatMap((branch) => this.#choices({ allOf: [shared, branch] }, share, [...within, branches]));
		} else {
			const implied = schema.properties || schema.additionalProperties ? "object" : schema.items && "array";
			choices = [schema.type ?? implied].flat().map((type) => this.#ofType(type, schema, room, path));
		}
		if (schema.nullable === true) choices.push("null");
		if (!choices.length || choices.includes("unknown")) return ["unknown"];
		const distinct = [...new Set(choices)];
		const some = Math.max(room, ENUM_ROOM.least);
		const kept = fitting(distinct, values.length ? Math.min(some, ENUM_ROOM.most) : 2 * some);
		if (kept.length === distinct.length || distinct.length === 1 && !values.length) return distinct;
		this.hasCut ||= !values.length || room < ENUM_ROOM.most;
		return [...kept, "…"];
	}
	/**
	* The schema with its `$ref` and `allOf` merged into it.
	* @param {Json} schema
	* @param {number} depth
	* @returns {Json}
	*/
	#flat(schema, depth) {
		if (typeof schema !== "object" || schema === null) return {};
		if (!schema.$ref && !schema.allOf) return schema;
		if (depth > DEEPEST || this.#steps++ > MOST_STEPS) return {};
		const { $ref, allOf, ...own } = schema;
		return [...[this.#target($ref), ...listOf(allOf)].map((part) => this.#flat(part, depth + 1)), own].reduce(merged);
	}
	/** @param {unknown} reference */
	#target(reference) {
		if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return void 0;
		return reference.split("/").slice(1).reduce((schema, key) => schema?.[unescaped(key)], this.root);
	}
	/**
	* @param {unknown} type
	* @param {Json} schema
	* @param {number} room
	* @param {Json[]} within
	*/
	#ofType(type, schema, room, within) {
		if (type === "object") return this.#object(schema, room, within);
		if (type === "array") return this.#array(schema, room, within);
		if (type === "integer") return "number";
		return [
			"string",
			"number",
			"boolean",
			"null"
		].find((known) => known === type) ?? "unknown";
	}
	/**
	* @param {Json} schema
	* @param {number} room
	* @param {Json[]} within
	*/
	#array(schema, room, within) {
		const tuple = listOf(schema.prefixItems ?? schema.items);
		if (tuple.length && tuple.length <= DEEPEST) return `[${tuple.map((item) => this.type(item, room / tuple.length, within)).join(", ")}]`;
		const choices = this.#choices(schema.items, room, within);
		return choices.length > 1 ? `(${choices.join(" | ")})[]` : `${choices[0]}[]`;
	}
	/**
	* @param {Json} schema
	* @param {number} room
	* @param {Json[]} within
	*/
	#object(schema, room, within) {
		const { properties, additionalProperties: rest } = schema;
		const names = Object.keys(properties ?? {});
		if (!names.length) {
			if (rest && Object.keys(rest).length) return `Record<string, ${this.type(rest, room, within)}>`;
			return rest === false || properties && within.length === 1 && !rest ? "{}" : "object";
		}
		const required = listOf(schema.required);
		const rank = (name) => this.isInput ? -required.includes(name) : Number(LINK.test(name)) - Number(NAME.test(name));
		names.sort((one, other) => rank(one) - rank(other));
		const hadCut = this.hasCut;
		const fields = [];
		let spare = room - 16;
		for (const name of room > 0 ? names : []) {
			const key = IDENTIFIER.test(name) ? name : JSON.stringify(name);
			const head = `${this.#note(properties[name])}${key}${required.includes(name) ? "" : "?"}: `;
			this.hasCut = false;
			const type = this.type(properties[name], 0, within);
			const length = head.length + type.length + 2;
			if (length > spare) break;
			spare -= length;
			fields.push({
				name,
				head,
				type,
				isShort: this.hasCut
			});
		}
		const isWhole = fields.length === names.length;
		this.hasCut = hadCut || !isWhole;
		const short = fields.filter(({ isShort }) => isShort);
		for (const [index, field] of isWhole ? short.entries() : []) {
			const share = spare / Math.min(short.length - index, 6);
			const type = this.type(properties[field.name], field.type.length + share, within);
			const growth = type.length - field.type.length;
			if (growth > spare) this.hasCut = true;
			else {
				spare -= growth;
				field.type = type;
			}
		}
		if (!fields.length) return "object";
		return `{${[...fields.map(({ head, type }) => head + type), ...isWhole ? [] : ["…"]].join("; ")}}`;
	}
	/** @param {Json} field */
	#note(field) {
		if (!this.noteLength) return "";
		const { description, default: fallback } = this.#flat(field, 0);
		const stated = fallback !== void 0 ? shortened(`Default ${JSON.stringify(fallback)}`, 40) : "";
		const note = comment(`${shortened(description, this.noteLength)} ${stated}`.trim());
		return note && `${note} `;
	}
};
/**
* @param {Json} one
* @param {Json} other
*/
function merged(one, other) {
	const both = {
		...one,
		...other
	};
	if (one.properties && other.properties) both.properties = {
		...one.properties,
		...other.properties
	};
	if (one.required && other.required) both.required = [...listOf(one.required), ...listOf(other.required)];
	return both;
}
/**
* @param {Json} value
* @returns {Json[]}
*/
function listOf(value) {
	return Array.isArray(value) ? value : [];
}
/**
* The first members of a union that fit.
* @param {string[]} members
* @param {number} room
*/
function fitting(members, room) {
	let used = 0;
	return members.filter((member) => {
		used += member.length + 3;
		return used <= room;
	});
}
/** @param {string} key A step of a JSON Pointer, in a URL's fragment. */
function unescaped(key) {
	const step = key.replaceAll("~1", "/").replaceAll("~0", "~");
	try {
		return decodeURIComponent(step);
	} catch {
		return step;
	}
}
/**
* On one line, and without the addresses of Markdown's links.
* @param {unknown} text
* @param {number} length
*/
function shortened(text, length) {
	if (typeof text !== "string") return "";
	const line = text.slice(0, 4 * length).replace(/\[([^[\]]*)\]\([^()]*\)/g, "$1").replace(/\s+/g, " ").trim();
	return (line.length <= length && text.length <= 4 * length ? line : `${line.slice(0, length).replace(/ \S*$/, "")}…`).toWellFormed();
}
/** @param {string} text */
function comment(text) {
	return text && `/** ${text.replaceAll("*/", "*\\/")} */`;
}
// plugins/code/program.js
const MOST_LOGGED = 16e3;
const NOTHING = "The program returned nothing and logged nothing.";
const SYNTAX = "The code must be the body of an async function in JavaScript, with no types, `import` or `export`.";
const LATE = "That came from a timer that was still open at the return. If it only guards other work, clear it.";
const STOPPED = "An interval was stopped at the program's end. If it had work left, await that before returning.";
const DROPPED = "Timers that were still open did not fire.";
/** The kinds of failure after which clients send a request again by themselves. */
const RETRIED = [
	"unavailable",
	"over-limit",
	"timeout"
];
/**
* How many calls of each tool have succeeded.
* @type {Map<string, number>}
*/
const succeeded = /* @__PURE__ */ new Map();
/** A frame of the program. One with no function is where a parser stopped, which may be that of `JSON.parse`. */
const RUNNING_AT = /\(<input>:(\d+)/;
const PARSING_AT = /<input>:(\d+)/;
/**
* @param {string} code The body of an async function.
* @returns {Promise<Content>} What it returned, then what it logged.
*/
async function runProgram(code) {
	const program = compile(code);
	const logs = new Logs();
	for (const level of [
		"debug",
		"log",
		"info",
		"warn",
		"error"
	]) Object.assign(console, { [level]: logs.add });
	Object.assign(globalThis, { tools: toolbox(logs) });
	const { parse } = JSON;
	JSON.parse = (text, reviver) => reviver ? parse(text, reviver) : load(String(text));
	let isLate = false;
	try {
		const value = await program();
		throwFirst(await settled());
		isLate = true;
		throwFirst(await finishTimers({ alsoIntervals: value === void 0 }));
		isLate = false;
		if (dropTimers()) logs.add(STOPPED);
		const parts = [...partsOf(value), ...logs.parts()];
		return new Content(parts.length ? parts : [NOTHING]);
	} catch (error) {
		await settled();
		const sentences = [located(sentenceOf(error), lineOf(error, RUNNING_AT))];
		if (isLate && !(error instanceof Failure)) sentences.push(LATE);
		if (dropTimers()) sentences.push(DROPPED);
		const message = [
			...sentences,
			...whatRan(),
			...logs.parts()
		].join("\n\n");
		const failure = error instanceof Error && error.cause instanceof Failure ? error.cause : error;
		const kind = failure instanceof Failure ? failure.kind : "failed";
		throw new Failure(message.toWellFormed(), succeeded.size && RETRIED.includes(kind) ? "failed" : kind);
	}
}
/** @param {unknown[]} reasons */
function throwFirst(reasons) {
	if (reasons.length) throw reasons[0];
}
function whatRan() {
	const counts = [...succeeded].map(([tool, count]) => count > 1 ? `${tool} (${count} times)` : tool);
	return counts.length ? [`These calls succeeded, and would run again with the program: ${counts.join(", ")}.`] : [];
}
/**
* @param {string} code
* @returns {() => Promise<unknown>}
*/
function compile(code) {
	const evaluate = eval;
	try {
		return evaluate(`(async function program() {${code}\n})`);
	} catch (error) {
		const line = lineOf(error, PARSING_AT);
		const last = code.trimEnd().split("\n").length;
		throw new Failure(`${located(sentenceOf(error), line && Math.min(line, last))}\n${SYNTAX}`, "invalid");
	}
}
var Logs = class {
	/** @type {string[]} */
	#entries = [];
	#room = MOST_LOGGED;
	#dropped = 0;
	/** @param {unknown[]} values */
	add = (...values) => {
		if (this.#room <= 0) {
			this.#dropped++;
			return;
		}
		const text = format(values);
		this.#entries.push(text.length > this.#room ? `${text.slice(0, this.#room)}…` : text);
		this.#room -= text.length + 1;
	};
	parts() {
		const rest = this.#dropped ? [`… and ${this.#dropped} more, past ${MOST_LOGGED} characters`] : [];
		return this.#entries.length ? [[
			"Logs:",
			...this.#entries,
			...rest
		].join("\n").toWellFormed()] : [];
	}
};
/**
* Any name is a tool, except those that `await`, `JSON.stringify` and `String` look for.
* @param {Logs} logs
*/
function toolbox(logs) {
	return new Proxy({}, {
		get(target, name) {
			if (typeof name === "symbol" || name in target || ["then", "toJSON"].includes(name)) return Reflect.get(target, name);
			return (args) => call(name, args ?? {});
		},
		ownKeys(target) {
			logs.add("`tools` lists no names; find them with the search tool.");
			return Reflect.ownKeys(target);
		}
	});
}
/**
* @param {string} tool
* @param {{}} args
*/
async function call(tool, args) {
	if (typeof args !== "object" || Array.isArray(args)) throw new TypeError(`${tool} takes one object of arguments`);
	const site = /* @__PURE__ */ new Error();
	try {
		const { parts, data, text } = await callTool(tool, args);
		succeeded.set(tool, (succeeded.get(tool) ?? 0) + 1);
		if (data !== void 0) return data;
		return parts.some((part) => typeof part === "string") ? text : parts;
	} catch (error) {
		if (!(error instanceof Failure)) throw error;
		const line = lineOf(site, RUNNING_AT);
		throw Object.assign(error, {
			tool,
			line,
			stack: line ? `    at ${tool} (<input>:${line})` : ""
		});
	}
}
/**
* @param {unknown} error
* @param {RegExp} frame
*/
function lineOf(error, frame) {
	return error instanceof Error && Number(frame.exec(String(error.stack))?.[1]) || void 0;
}
/**
* @param {string} sentence
* @param {number | undefined} line
*/
function located(sentence, line) {
	return line ? `Line ${line}: ${sentence}` : sentence;
}
/**
* @param {unknown} error
* @returns {string}
*/
function sentenceOf(error) {
	if (error instanceof AggregateError && error.errors.length) return error.errors.map(sentenceOf).join("; ");
	if (error instanceof Failure && "tool" in error) return `${error.tool} failed (${error.kind}): ${error.message}`;
	return error instanceof Error ? `${error.name}: ${error.message}` : `The program threw ${format([error])}`;
}
/** @param {unknown} value */
function partsOf(value) {
	if (value === void 0) return [];
	const data = plain(value, []);
	return [typeof data === "string" ? data.toWellFormed() : { data }];
}
/**
* Gives a JSON form to what `JSON.stringify` would refuse, or write as `{}`.
* @param {unknown} value
* @param {object[]} within
* @returns {unknown}
*/
function plain(value, within) {
	if (typeof value === "function") return "[Function: call it]";
	if (typeof value !== "object" || value === null || typeof Reflect.get(value, "toJSON") === "function") return value;
	if (within.includes(value)) return "[Circular]";
	if (value instanceof Promise) return "[Promise: await it]";
	if (value instanceof Error) return sentenceOf(value);
	if (value instanceof RegExp) return String(value);
	const path = [...within, value];
	const isRecord = value instanceof Map && [...value.keys()].every((key) => typeof key === "string");
	if (!isRecord && Symbol.iterator in value) return Array.from(value, (item) => plain(item, path));
	const fields = isRecord ? [...value] : Object.entries(value);
	return Object.fromEntries(fields.map(([key, item]) => [key, plain(item, path)]));
}
// plugins/code/plugin.js
/**
* Finds tools to call from `run`, and gives their TypeScript declarations, best match first. `…` and `object` mark
* what was left out; search for a tool's name to see more of it.
* @param {string} query A few words for what the tool does, or its name.
* @readOnly
*/
function search(query) {
	const tools = searchTools(query);
	return tools.length ? declarationsOf(tools) : "No tool matches. Try other words, or fewer.";
}
/**
* Runs JavaScript (not TypeScript) that calls the tools found with `search`, and gives what it returns and logs.
* `await tools.name({...})` gives the result's data, or else its text. A failure throws an error with a `kind`.
* `Promise.all` runs calls at once. Filter and join in the program, and return only what you need.
* An integer beyond 2^53 is a bigint: write it with an `n`. There are no imports, and nothing is kept between runs.
* @param {string} code The body of an async function, such as `return (await tools.shop__orders({})).length`.
*/
function run(code) {
	return runProgram(code);
}
export { run, search };
