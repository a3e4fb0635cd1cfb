// Reads from a plugin's source what is gone at run time: its kind, and its tools' types and doc comments.

/** @import TS from "typescript-compiler-api" */
/** @import { Described } from "../src/exports/skill.ts" */

import { basename, relative } from "node:path";
import { BuildError } from "./error.mjs";
import { Schemas } from "./schemas.mjs";

const HOOKS = {
  policy: ["mapTools", "beforeCall", "afterCall"],
  translator: ["toolsFor", "messageFor", "resultFor"],
};

/**
 * @param {typeof TS} ts
 * @param {string} source
 * @param {string} sdk The module that `sandgate` names.
 * @returns {{ kind: string, tools: Described[] }}
 */
export function readPlugin(ts, source, sdk) {
  const program = ts.createProgram([source], {
    allowJs: true,
    checkJs: true,
    strict: true,
    target: ts.ScriptTarget.ESNext,
    module: ts.ModuleKind.Preserve,
    paths: { sandgate: [sdk] },
    types: [],
  });
  const [broken] = program.getSyntacticDiagnostics();
  if (broken) {
    const line = broken.file.getLineAndCharacterOfPosition(broken.start).line + 1;
    const message = ts.flattenDiagnosticMessageText(broken.messageText, " ");
    throw new BuildError(`${relative(".", broken.file.fileName)}:${line}: ${message}`);
  }

  const checker = program.getTypeChecker();
  const file = program.getSourceFile(source);
  const module = file && checker.getSymbolAtLocation(file);
  const functions = (module ? checker.getExportsOfModule(module) : []).flatMap((symbol) => {
    const target = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
    const [signature] = checker.getTypeOfSymbol(target).getNonNullableType().getCallSignatures();
    return signature ? [{ exported: symbol.name, symbol: target, signature }] : [];
  });

  const names = functions.map(({ exported }) => exported);
  const [kind, other] = Object.entries(HOOKS)
    .filter(([, hooks]) => hooks.some((hook) => names.includes(hook)))
    .map(([name]) => name);
  if (other) throw new BuildError("The plugin has the hooks of a policy and of a translator; it must be only one.");
  if (kind === "translator" && !(names.includes("toolsFor") && names.includes("messageFor"))) {
    throw new BuildError("A translator needs both `toolsFor` and `messageFor`.");
  }
  if (names.includes("default")) throw new BuildError("A default export has no name; export the function by name.");
  if (kind) return { kind, tools: [] };
  if (!functions.length) throw new BuildError(`${basename(source)} has no tool; export a function.`);

  const schemas = new Schemas(ts, checker);
  const tools = functions.map(({ exported, symbol, signature }) => {
    const tags = new Map(symbol.getJsDocTags(checker).map((tag) => [tag.name.toLowerCase(), tag.text]));
    const name = ts.displayPartsToString(tags.get("name")).trim() || snakeCase(exported);
    try {
      const readOnlyHint = tags.has("readonly");
      const extra = { annotations: { readOnlyHint, idempotentHint: readOnlyHint || tags.has("idempotent") } };
      const { inputSchema, parameters } = schemas.ofParameters(signature);
      return { tool: { name, description: schemas.docOf(symbol), inputSchema, extra }, exported, parameters };
    } catch (error) {
      throw error instanceof BuildError ? new BuildError(`In the tool ${exported}, ${error.message}.`) : error;
    }
  });
  const twice = tools.find(({ tool }, index) => tools.findIndex((each) => each.tool.name === tool.name) < index);
  if (twice) throw new BuildError(`Two tools are named ${twice.tool.name}.`);
  return { kind: "skill", tools };
}

/** @param {string} name */
function snakeCase(name) {
  return name.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "_").toLowerCase();
}
