//! Types to JSON Schema, in the forms that `sdk/javascript/build/schemas.mjs` gives.

use std::collections::HashMap;

use sandgate_sdk::{Value, json, serde_json::Map};

use crate::{
    jsdoc::{NUMBER_TAGS, TEXT_TAGS},
    types::{Field, Type, no_json, too_hard},
};

/// The compiler lists a union's plain types first, in this order.
const UNION_ORDER: [&str; 4] = ["null", "string", "number", "boolean"];

const NOT_JSON: [&str; 9] = ["Date", "Map", "Set", "RegExp", "Promise", "Function", "Uint8Array", "ArrayBuffer", "URL"];

/// The type with its names looked up and its utility types worked out. `within` are the names being looked up.
pub fn resolve(kind: &Type, named: &HashMap<String, Type>, within: &[&str]) -> Result<Type, String> {
    let one = |inner: &Type| resolve(inner, named, within);
    let all = |inner: &[Type]| inner.iter().map(one).collect::<Result<Vec<_>, _>>();
    let rest = |inner: &Option<Box<Type>>| inner.as_deref().map(|inner| one(inner).map(Box::new)).transpose();
    Ok(match kind {
        Type::Refused(reason) => return Err(reason.clone()),
        Type::Any | Type::Undefined | Type::Plain(_) | Type::Literal(_) => kind.clone(),
        Type::Array(item) => Type::Array(one(item)?.into()),
        Type::Tuple { items, required, rest: more } => {
            Type::Tuple { items: all(items)?, required: *required, rest: rest(more)? }
        }
        Type::Object { fields, rest: more } => {
            let mut tags = fields.iter().flat_map(|field| &field.doc.tags);
            if let Some(tag) = tags.find(|tag| NUMBER_TAGS.contains(&&*tag.name) && tag.number().is_none()) {
                return Err(format!("`@{}` needs a number", tag.name));
            }
            let field = |field: &Field| one(&field.kind).map(|kind| Field { kind, ..field.clone() });
            Type::Object { fields: fields.iter().map(field).collect::<Result<_, _>>()?, rest: rest(more)? }
        }
        Type::Union(members) => Type::Union(all(members)?.into_iter().flat_map(members_of).collect()),
        Type::Intersection { parts, overrides } => {
            one(&all(parts)?.into_iter().reduce(|left, right| intersect(left, right, *overrides)).unwrap_or(Type::Any))?
        }
        Type::ItemOf(list) => match one(list)? {
            Type::Array(item) => *item,
            Type::Tuple { items, rest: None, .. } => one(&Type::Union(items))?,
            _ => one(&too_hard("[number]"))?,
        },
        Type::Reference(name, _) if within.contains(&name.as_str()) => {
            return Err(format!("`{name}` contains itself; type the inner value as `Json`"));
        }
        Type::Reference(name, arguments) => match named.get(name) {
            Some(own) => resolve(own, named, &[within, &[name]].concat())?,
            None => one(&well_known(name, all(arguments)?))?,
        },
    })
}

pub fn members_of(kind: Type) -> Vec<Type> {
    if let Type::Union(members) = kind { members } else { vec![kind] }
}

fn intersect(left: Type, right: Type, overrides: bool) -> Type {
    match (left, right) {
        (Type::Object { mut fields, rest }, Type::Object { fields: more, rest: other }) => {
            let count = fields.len();
            fields.retain(|field| more.iter().all(|later| later.name != field.name));
            if fields.len() < count && !overrides {
                return too_hard("&");
            }
            Type::Object { fields: [fields, more].concat(), rest: other.or(rest) }
        }
        (Type::Union(members), other) | (other, Type::Union(members)) => {
            Type::Union(members.into_iter().map(|member| intersect(member, other.clone(), overrides)).collect())
        }
        // A brand, as in `string & { __id: true }`.
        (plain @ Type::Plain("string" | "number" | "integer"), Type::Object { .. }) => plain,
        _ => too_hard("&"),
    }
}

/// The names that TypeScript, JSDoc and the SDK bring.
fn well_known(name: &str, arguments: Vec<Type>) -> Type {
    let map_of = |value: &Type| Type::Object { fields: Vec::new(), rest: Some(value.clone().into()) };
    let reshaped = |fields: &[Field], rest: &Option<Box<Type>>, change: &dyn Fn(Field) -> Option<Field>| Type::Object {
        fields: fields.iter().cloned().filter_map(change).collect(),
        rest: rest.clone(),
    };
    match (name, &arguments[..]) {
        ("Json" | "Object", []) => Type::Any,
        ("JsonObject", []) => map_of(&Type::Any),
        ("Integer", []) => Type::Plain("integer"),
        ("String", []) => Type::Plain("string"),
        ("Number", []) => Type::Plain("number"),
        ("Boolean", []) => Type::Plain("boolean"),
        ("Array", []) => Type::Array(Type::Any.into()),
        ("Array" | "ReadonlyArray", [item]) => Type::Array(item.clone().into()),
        ("Readonly", [inner]) => inner.clone(),
        ("Record" | "Object", [Type::Plain("string"), value]) => map_of(value),
        ("Record", [keys, value]) if let Some(keys) = names_in(keys) => {
            let field = |name| Field { name, kind: value.clone(), is_optional: false, doc: Default::default() };
            Type::Object { fields: keys.into_iter().map(field).collect(), rest: None }
        }
        ("Partial" | "Required", [Type::Object { fields, rest }]) => {
            reshaped(fields, rest, &|field| Some(Field { is_optional: name == "Partial", ..field }))
        }
        ("Pick" | "Omit", [Type::Object { fields, rest }, keys]) if let Some(keys) = names_in(keys) => {
            reshaped(fields, rest, &|field| (keys.contains(&field.name) == (name == "Pick")).then_some(field))
        }
        _ if NOT_JSON.contains(&name) => no_json(name),
        (_, []) if !name.contains([' ', '.']) => Type::Refused(format!("the type `{name}` is not defined")),
        _ => too_hard(name),
    }
}

fn names_in(keys: &Type) -> Option<Vec<String>> {
    let name = |key| if let Type::Literal(Value::String(name)) = key { Some(name) } else { None };
    members_of(keys.clone()).into_iter().map(name).collect()
}

/// Of a type that is resolved.
pub fn of(kind: &Type) -> Value {
    match kind {
        Type::Plain(name) => json!({"type": name}),
        Type::Literal(value) => json!({"type": type_of(value), "enum": [value]}),
        Type::Array(item) => json!({"type": "array", "items": of(item)}),
        Type::Tuple { items, required, rest } => {
            let mut schema =
                json!({"type": "array", "prefixItems": items.iter().map(of).collect::<Value>(), "minItems": required});
            match rest {
                Some(rest) => schema["items"] = of(rest),
                None => schema["maxItems"] = items.len().into(),
            }
            schema
        }
        Type::Object { fields, rest } => {
            let may_be_undefined =
                |field: &Field| members_of(field.kind.clone()).iter().any(|it| matches!(it, Type::Undefined));
            let required = fields.iter().filter(|field| !field.is_optional && !may_be_undefined(field));
            json!({
                "type": "object",
                "properties": fields.iter().map(|field| (field.name.clone(), described(field))).collect::<Map<_, _>>(),
                "required": required.map(|field| &*field.name).collect::<Value>(),
                "additionalProperties": rest.as_deref().map_or(false.into(), of),
            })
        }
        Type::Union(members) if !members.iter().any(|member| matches!(member, Type::Any)) => of_union(members),
        _ => json!({}),
    }
}

pub fn type_of(literal: &Value) -> &'static str {
    match literal {
        Value::String(_) => "string",
        Value::Bool(_) => "boolean",
        _ => "number",
    }
}

fn described(field: &Field) -> Value {
    let mut schema = of(&field.kind);
    if !field.doc.description.is_empty() {
        schema["description"] = field.doc.description.as_str().into();
    }
    for tag in &field.doc.tags {
        if NUMBER_TAGS.contains(&&*tag.name) {
            schema[&tag.name] = tag.number().into();
        } else if TEXT_TAGS.contains(&&*tag.name) {
            schema[&tag.name] = tag.text.as_str().into();
        }
    }
    schema
}

fn of_union(members: &[Type]) -> Value {
    let mut members: Vec<_> = members.iter().filter(|member| !matches!(member, Type::Undefined)).collect();
    let rank = |member: &&Type| UNION_ORDER.iter().position(|name| matches!(member, Type::Plain(own) if own == name));
    members.sort_by_key(|member| rank(member).unwrap_or(UNION_ORDER.len()));
    let mut schemas = Vec::<Value>::new();
    for member in members {
        let schema = of(member);
        match (member, schemas.iter_mut().find(|earlier| earlier["type"] == schema["type"])) {
            (Type::Literal(value), Some(earlier)) => {
                earlier
                    .get_mut("enum")
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|all| all.push(value.clone()));
            }
            (_, Some(earlier)) if *earlier == schema => {}
            _ => schemas.push(schema),
        }
    }
    match &schemas[..] {
        [only] => only.clone(),
        _ if schemas.iter().all(|schema| schema.as_object().is_some_and(|keys| keys.len() == 1)) => {
            json!({"type": schemas.iter().map(|schema| schema["type"].clone()).collect::<Value>()})
        }
        _ => json!({"anyOf": schemas}),
    }
}
