//! The types that a script writes, in TypeScript or in JSDoc, as one tree.

use std::collections::HashMap;

use oxc_allocator::Allocator;
use oxc_ast::ast::*;
use oxc_parser::Parser;
use oxc_span::{GetSpan, SourceType};
use sandgate_sdk::{Value, json};

use crate::{
    exports::declarations,
    jsdoc::{Doc, Named},
};

#[derive(Clone)]
pub enum Type {
    Any,
    Undefined,
    /// One of JSON Schema's, with nothing more to say.
    Plain(&'static str),
    Literal(Value),
    Array(Box<Type>),
    Tuple {
        items: Vec<Type>,
        required: usize,
        rest: Option<Box<Type>>,
    },
    Object {
        fields: Vec<Field>,
        rest: Option<Box<Type>>,
    },
    Union(Vec<Type>),
    /// An interface overrides the fields of those that it extends.
    Intersection {
        parts: Vec<Type>,
        overrides: bool,
    },
    Reference(String, Vec<Type>),
    /// The type of a list's items, as in `(typeof SIZES)[number]`.
    ItemOf(Box<Type>),
    /// Why it has no schema. That matters only if a tool uses it.
    Refused(String),
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Type,
    pub is_optional: bool,
    pub doc: Doc,
}

/// The types that the script names. A constant's is under `typeof NAME`.
pub fn definitions(program: &Program<'_>) -> HashMap<String, Type> {
    let mut named = HashMap::new();
    for (_, declaration) in declarations(program) {
        match declaration {
            Declaration::TSTypeAliasDeclaration(alias) => {
                let own = if alias.type_parameters.is_some() {
                    too_hard(&alias.id.name)
                } else {
                    Type::of(program, &alias.type_annotation)
                };
                named.insert(alias.id.name.to_string(), own);
            }
            Declaration::TSInterfaceDeclaration(interface) => {
                let bases = interface
                    .extends
                    .iter()
                    .map(|base| reference(program, &base.type_name, base.type_arguments.as_deref()));
                let mut parts: Vec<_> = named.remove(interface.id.name.as_str()).into_iter().chain(bases).collect();
                parts.push(if interface.type_parameters.is_some() {
                    too_hard(&interface.id.name)
                } else {
                    object(program, &interface.body.body)
                });
                named.insert(interface.id.name.to_string(), Type::Intersection { parts, overrides: true });
            }
            Declaration::TSEnumDeclaration(enumeration) => {
                let values = enum_members(enumeration).into_iter().flatten().map(|(_, value)| Type::Literal(value));
                named.insert(enumeration.id.name.to_string(), Type::Union(values.collect()));
            }
            Declaration::VariableDeclaration(variables) if variables.kind.is_const() => {
                named.extend(variables.declarations.iter().filter_map(|variable| {
                    Some((format!("typeof {}", variable.id.get_identifier_name()?), constant(variable.init.as_ref()?)?))
                }));
            }
            _ => {}
        }
    }
    for Doc { tags, .. } in Doc::all(program) {
        for (place, tag) in tags.iter().enumerate().filter(|(_, tag)| tag.name == "typedef") {
            let own = tags[place + 1..].iter().take_while(|tag| tag.name != "typedef");
            let properties: Vec<_> = own.filter(|tag| tag.name.starts_with("prop")).map(|tag| tag.named()).collect();
            named.insert(tag.named().name.into(), Type::of_tag(&tag.named(), &properties, ""));
        }
    }
    named
}

impl Type {
    /// The type of a `@param` or a `@typedef`. The tags whose names have the prefix are its fields.
    pub fn of_tag(tag: &Named<'_>, others: &[Named<'_>], prefix: &str) -> Self {
        let fields_below = |prefix: &str| -> Vec<_> {
            let field = |other: &Named| {
                let name = other.name.strip_prefix(prefix).filter(|name| !name.contains('.'))?;
                let doc = Doc { description: other.description.into(), tags: Vec::new() };
                let kind = Self::of_tag(other, others, &format!("{}.", other.name));
                Some(Field { name: name.into(), kind, is_optional: other.is_optional, doc })
            };
            others.iter().filter_map(field).collect()
        };
        match (fields_below(prefix), fields_below(&format!("{}[].", tag.name))) {
            (fields, _) if !fields.is_empty() => Self::Object { fields, rest: None },
            (_, fields) if !fields.is_empty() => Self::Array(Self::Object { fields, rest: None }.into()),
            _ => tag.written_type.map_or(Self::Any, Self::of_jsdoc),
        }
    }

    /// JSDoc's types are TypeScript's, with a few older spellings.
    fn of_jsdoc(written: &str) -> Self {
        let source =
            format!("type T = {}", written.replace(".<", "<").replace("<*>", "<any>").replace(", *>", ", any>"));
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, &source, SourceType::ts()).parse();
        match &parsed.program.body[..] {
            _ if ["*", "?"].contains(&written) => Self::Any,
            [Statement::TSTypeAliasDeclaration(alias)] => Self::of(&parsed.program, &alias.type_annotation),
            _ => Self::Refused(format!("`{written}` is no type")),
        }
    }

    pub fn of(program: &Program<'_>, written: &TSType<'_>) -> Self {
        let of = |inner| Self::of(program, inner);
        let text = written.span().source_text(program.source_text);
        match written {
            TSType::TSAnyKeyword(_) | TSType::TSUnknownKeyword(_) | TSType::JSDocUnknownType(_) => Self::Any,
            TSType::TSUndefinedKeyword(_) | TSType::TSVoidKeyword(_) => Self::Undefined,
            TSType::TSNullKeyword(_) => Self::Plain("null"),
            TSType::TSBooleanKeyword(_) => Self::Plain("boolean"),
            TSType::TSNumberKeyword(_) => Self::Plain("number"),
            TSType::TSStringKeyword(_) | TSType::TSTemplateLiteralType(_) => Self::Plain("string"),
            TSType::TSObjectKeyword(_) => Self::Plain("object"),
            TSType::TSLiteralType(it) => match &it.literal {
                TSLiteral::StringLiteral(string) => Self::Literal(string.value.as_str().into()),
                _ => text.parse().map_or_else(|_| too_hard(text), Self::Literal),
            },
            TSType::TSArrayType(it) => Self::Array(of(&it.element_type).into()),
            TSType::TSTupleType(it) => tuple(program, &it.element_types),
            TSType::TSTypeLiteral(it) => object(program, &it.members),
            TSType::TSUnionType(it) => Self::Union(it.types.iter().map(of).collect()),
            TSType::TSIntersectionType(it) => {
                Self::Intersection { parts: it.types.iter().map(of).collect(), overrides: false }
            }
            TSType::TSParenthesizedType(it) => of(&it.type_annotation),
            TSType::JSDocNonNullableType(it) => of(&it.type_annotation),
            TSType::JSDocNullableType(it) => Self::Union(vec![of(&it.type_annotation), Self::Plain("null")]),
            TSType::TSTypeOperatorType(it) if it.operator == TSTypeOperatorOperator::Readonly => {
                of(&it.type_annotation)
            }
            TSType::TSIndexedAccessType(it) if matches!(it.index_type, TSType::TSNumberKeyword(_)) => {
                Self::ItemOf(of(&it.object_type).into())
            }
            TSType::TSTypeQuery(it) => {
                Self::Reference(format!("typeof {}", it.expr_name.span().source_text(program.source_text)), Vec::new())
            }
            TSType::TSTypeReference(it) => reference(program, &it.type_name, it.type_arguments.as_deref()),
            TSType::TSImportType(it) if it.source.value == "sandgate" => {
                Self::Reference(text.rsplit('.').next().unwrap_or(text).into(), Vec::new())
            }
            TSType::TSFunctionType(_) | TSType::TSBigIntKeyword(_) | TSType::TSSymbolKeyword(_) => no_json(text),
            _ => too_hard(text),
        }
    }
}

pub fn too_hard(text: &str) -> Type {
    Type::Refused(format!(
        "`{text}` takes the TypeScript compiler to work out; spell it out, or use `sandgate plugin build`"
    ))
}

pub fn no_json(text: &str) -> Type {
    Type::Refused(format!("`{text}` has no JSON form"))
}

fn reference(
    program: &Program<'_>,
    name: &TSTypeName<'_>,
    arguments: Option<&TSTypeParameterInstantiation<'_>>,
) -> Type {
    let arguments = arguments.into_iter().flat_map(|all| &all.params).map(|each| Type::of(program, each));
    Type::Reference(name.span().source_text(program.source_text).into(), arguments.collect())
}

fn object(program: &Program<'_>, members: &[TSSignature<'_>]) -> Type {
    let (mut fields, mut rest) = (Vec::new(), None);
    for member in members {
        match member {
            TSSignature::TSIndexSignature(index) => {
                rest = Some(Type::of(program, &index.type_annotation.type_annotation).into())
            }
            TSSignature::TSPropertySignature(property) if !property.computed => fields.push(Field {
                name: property.key.static_name().unwrap_or_default().into(),
                kind: property.type_annotation.as_ref().map_or(Type::Any, |it| Type::of(program, &it.type_annotation)),
                is_optional: property.optional,
                doc: Doc::before(program, property.span.start),
            }),
            _ => return no_json(member.span().source_text(program.source_text)),
        }
    }
    Type::Object { fields, rest }
}

fn tuple(program: &Program<'_>, elements: &[TSTupleElement<'_>]) -> Type {
    let (mut items, mut required, mut rest) = (Vec::new(), 0, None);
    for element in elements {
        let (element, is_optional) = match element {
            TSTupleElement::TSNamedTupleMember(named) => (&named.element_type, named.optional),
            _ => (element, false),
        };
        match element {
            _ if rest.is_some() => return too_hard(element.span().source_text(program.source_text)),
            TSTupleElement::TSRestType(it) => {
                rest = Some(Type::ItemOf(Type::of(program, &it.type_annotation).into()).into())
            }
            TSTupleElement::TSOptionalType(it) => items.push(Type::of(program, &it.type_annotation)),
            _ => {
                items.push(Type::of(program, element.to_ts_type()));
                required += usize::from(!is_optional);
            }
        }
    }
    Type::Tuple { items, required, rest }
}

/// The type of a literal, or of a list of them that is `as const`.
fn constant(expression: &Expression<'_>) -> Option<Type> {
    let Expression::ArrayExpression(list) = expression.get_inner_expression() else {
        return literal(expression).map(Type::Literal);
    };
    matches!(expression, Expression::TSAsExpression(it) if it.type_annotation.is_const_type_reference())
        .then_some(())?;
    let items = list.elements.iter().map(|item| constant(item.as_expression()?)).collect::<Option<Vec<_>>>()?;
    Some(Type::Tuple { required: items.len(), items, rest: None })
}

pub fn literal(expression: &Expression<'_>) -> Option<Value> {
    let number = |value: f64| {
        if value.fract() == 0.0 && value.abs() < 2f64.powi(53) { json!(value as i64) } else { json!(value) }
    };
    match expression.get_inner_expression() {
        Expression::StringLiteral(it) => Some(it.value.as_str().into()),
        Expression::TemplateLiteral(it) => it.single_quasi().map(|text| text.as_str().into()),
        Expression::BooleanLiteral(it) => Some(it.value.into()),
        Expression::NumericLiteral(it) => Some(number(it.value)),
        Expression::UnaryExpression(it) if it.operator == UnaryOperator::UnaryNegation => {
            Some(number(-literal(&it.argument)?.as_f64()?))
        }
        _ => None,
    }
}

/// Each member's name and value, unless one is computed.
pub fn enum_members(declaration: &TSEnumDeclaration<'_>) -> Option<Vec<(Value, Value)>> {
    let mut next = Some(0);
    let member = |member: &TSEnumMember| {
        let value = member.initializer.as_ref().map_or(next.map(Value::from), literal)?;
        next = value.as_i64().map(|value| value + 1);
        Some((member.id.static_name().as_str().into(), value))
    };
    declaration.body.members.iter().map(member).collect()
}
