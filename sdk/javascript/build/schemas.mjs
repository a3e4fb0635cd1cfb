// Turns TypeScript and JSDoc types into JSON Schema.

/** @import TS from "typescript-compiler-api" */
/** @typedef {Record<string, any>} Schema */
/** @typedef {{ name: string, schema: Schema, required: boolean }} Field */

import { BuildError } from "./error.mjs";

const NUMBER_TAGS = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
const TEXT_TAGS = ["pattern", "format"];

export class Schemas {
  /**
   * @param {typeof TS} ts
   * @param {TS.TypeChecker} checker
   */
  constructor(ts, checker) {
    this.ts = ts;
    this.checker = checker;
  }

  /** @param {TS.Symbol} symbol */
  docOf(symbol) {
    return this.ts.displayPartsToString(symbol.getDocumentationComment(this.checker)).replace(/^- /, "").trim();
  }

  /**
   * Each parameter is an argument. A lone destructured parameter takes them all, and `parameters` is then absent.
   * @param {TS.Signature} signature
   * @returns {{ inputSchema: Schema, parameters?: string[] }}
   */
  ofParameters(signature) {
    const { ts, checker } = this;
    const fields = [];
    for (const symbol of signature.parameters) {
      const node = /** @type {TS.ParameterDeclaration} */ (symbol.valueDeclaration);
      const type = checker.getTypeOfSymbol(symbol);
      if (!node.type && !node.initializer && !ts.getJSDocParameterTags(node).length && this.#isUntyped(node, type)) {
        throw new BuildError(`the parameter \`${node.name.getText()}\` needs a type`);
      }
      if (ts.isObjectBindingPattern(node.name) && signature.parameters.length === 1) {
        const inputSchema = this.#of(checker.getNonNullableType(type), []);
        if (inputSchema.type !== "object") throw new BuildError("the destructured parameter needs one object type");
        for (const { propertyName, name, initializer } of node.name.elements) {
          const property = inputSchema.properties?.[(propertyName ?? name).getText()];
          if (property) Object.assign(property, this.#defaultOf(initializer));
        }
        return { inputSchema };
      }
      if (node.dotDotDotToken || !ts.isIdentifier(node.name)) {
        throw new BuildError(`the parameter \`${node.getText()}\` must be a plain name`);
      }
      const schema = { ...this.#described(symbol, []), ...this.#defaultOf(node.initializer) };
      const optional = node.initializer || checker.isOptionalParameter(node) || this.#mayBeUndefined(type);
      fields.push({ name: symbol.name, schema, required: !optional });
    }
    return { inputSchema: objectOf(fields, false), parameters: fields.map(({ name }) => name) };
  }

  /**
   * @param {TS.ParameterDeclaration} node
   * @param {TS.Type} type
   */
  #isUntyped(node, type) {
    const inferred = this.ts.isIdentifier(node.name) ? [type] : this.#propertyTypes(type);
    return inferred.some((each) => each.flags & this.ts.TypeFlags.Any);
  }

  /** @param {TS.Type} type */
  #propertyTypes(type) {
    return type.getProperties().map((property) => this.checker.getTypeOfSymbol(property));
  }

  /** @param {TS.Type} type */
  #mayBeUndefined(type) {
    return type.isUnion() && type.types.some((member) => member.flags & this.ts.TypeFlags.Undefined);
  }

  /** @param {TS.Expression | undefined} initializer */
  #defaultOf(initializer) {
    const value = initializer && this.#literal(this.checker.getTypeAtLocation(initializer));
    return value === undefined ? {} : { default: value };
  }

  /** @param {TS.Type} type */
  #literal(type) {
    if (type.isStringLiteral() || type.isNumberLiteral()) return type.value;
    if (type.flags & this.ts.TypeFlags.BooleanLiteral) return this.checker.typeToString(type) === "true";
    return undefined;
  }

  /**
   * @param {TS.Symbol} symbol
   * @param {TS.Type[]} within
   */
  #described(symbol, within) {
    const schema = this.#of(this.checker.getTypeOfSymbol(symbol), within);
    const description = this.docOf(symbol);
    if (description) schema.description = description;
    for (const tag of symbol.getJsDocTags(this.checker)) {
      const text = this.ts.displayPartsToString(tag.text).trim();
      if (NUMBER_TAGS.includes(tag.name)) schema[tag.name] = Number(text);
      if (TEXT_TAGS.includes(tag.name)) schema[tag.name] = text;
    }
    return schema;
  }

  /**
   * @param {TS.Type} type
   * @param {TS.Type[]} within The types whose members are being read.
   * @returns {Schema}
   */
  #of(type, within) {
    const { TypeFlags } = this.ts;
    const name = this.checker.typeToString(type);
    if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) {
      // A name that does not resolve is `any` too, and would silently accept everything.
      if (name !== "any" && name !== "unknown") throw new BuildError(`the type \`${name}\` is not defined`);
      return {};
    }
    if (within.includes(type)) throw new BuildError(`\`${name}\` contains itself; type the inner value as \`Json\``);
    const literal = this.#literal(type);
    if (literal !== undefined) return { type: typeof literal, enum: [literal] };
    if (type.flags & TypeFlags.Null) return { type: "null" };
    if (type.flags & TypeFlags.NonPrimitive) return { type: "object" };
    if (type.isUnion()) return this.#ofUnion(type, [...within, type]);
    const members = type.isIntersection() ? type.types : [type];
    if (members.some((member) => member.flags & TypeFlags.StringLike)) return { type: "string" };
    if (members.some((member) => member.flags & TypeFlags.NumberLike)) {
      return { type: type.getProperty("__integer") ? "integer" : "number" };
    }
    const isObject = members.every((member) => member.flags & TypeFlags.Object);
    if (isObject && (this.checker.isArrayType(type) || this.checker.isTupleType(type))) {
      return this.#ofList(/** @type {TS.TypeReference} */ (type), [...within, type]);
    }
    if (!isObject || [type, ...this.#propertyTypes(type)].some((each) => each.getCallSignatures().length)) {
      throw new BuildError(`\`${name}\` has no JSON form`);
    }
    const fields = type.getProperties().map((property) => ({
      name: property.name,
      schema: this.#described(property, [...within, type]),
      required: !(
        property.flags & this.ts.SymbolFlags.Optional || this.#mayBeUndefined(this.checker.getTypeOfSymbol(property))
      ),
    }));
    const rest = type.getStringIndexType();
    return objectOf(fields, rest ? this.#of(rest, [...within, type]) : false);
  }

  /**
   * @param {TS.TypeReference} type
   * @param {TS.Type[]} within
   * @returns {Schema}
   */
  #ofList(type, within) {
    const items = this.checker.getTypeArguments(type).map((item) => this.#of(item, within));
    if (this.checker.isArrayType(type)) return { type: "array", items: items[0] };
    const { minLength, fixedLength } = /** @type {TS.TupleType} */ (type.target);
    const rest = fixedLength < items.length ? { items: items[fixedLength] } : { maxItems: fixedLength };
    return { type: "array", prefixItems: items.slice(0, fixedLength), minItems: minLength, ...rest };
  }

  /**
   * @param {TS.UnionType} type
   * @param {TS.Type[]} within
   * @returns {Schema}
   */
  #ofUnion(type, within) {
    /** @type {Schema[]} */
    const schemas = [];
    for (const member of type.types.filter(({ flags }) => !(flags & this.ts.TypeFlags.Undefined))) {
      const schema = this.#of(member, within);
      const choice = schema.enum && schemas.find((each) => each.enum && each.type === schema.type);
      if (choice) choice.enum.push(...schema.enum);
      else schemas.push(schema);
    }
    // To the compiler, `boolean` is `true | false`.
    for (const schema of schemas) if (schema.type === "boolean" && schema.enum.length === 2) delete schema.enum;
    if (schemas.length === 1) return { ...schemas[0] };
    const bare = schemas.every((schema) => Object.keys(schema).length === 1);
    return bare ? { type: schemas.map((schema) => schema.type) } : { anyOf: schemas };
  }
}

/**
 * @param {Field[]} fields
 * @param {Schema | false} additionalProperties
 * @returns {Schema}
 */
function objectOf(fields, additionalProperties) {
  return {
    type: "object",
    properties: Object.fromEntries(fields.map(({ name, schema }) => [name, schema])),
    required: fields.filter(({ required }) => required).map(({ name }) => name),
    additionalProperties,
  };
}
