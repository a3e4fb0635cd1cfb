//! JSON Schema for WIT types. A type that JSON cannot stand for has none.

use sandgate_core::Object;
use serde_json::{Value, json};
use wasmtime::component::{Type, types::ComponentFunc};

pub(super) fn of_function(function: &ComponentFunc) -> Option<Value> {
    function.results().try_for_each(|result| of(&result).map(drop))?;
    object(function.params())
}

fn of(kind: &Type) -> Option<Value> {
    let integer = |minimum: i64, maximum: u64| json!({"type": "integer", "minimum": minimum, "maximum": maximum});
    Some(match kind {
        Type::Bool => json!({"type": "boolean"}),
        Type::U8 => integer(0, u8::MAX.into()),
        Type::U16 => integer(0, u16::MAX.into()),
        Type::U32 => integer(0, u32::MAX.into()),
        Type::U64 => json!({"type": "integer", "minimum": 0}),
        Type::S8 => integer(i8::MIN.into(), i8::MAX as u64),
        Type::S16 => integer(i16::MIN.into(), i16::MAX as u64),
        Type::S32 => integer(i32::MIN.into(), i32::MAX as u64),
        Type::S64 => json!({"type": "integer"}),
        Type::Float32 | Type::Float64 => json!({"type": "number"}),
        Type::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
        Type::String => json!({"type": "string"}),
        Type::List(list) => json!({"type": "array", "items": of(&list.ty())?}),
        Type::Record(record) => object(record.fields().map(|field| (field.name, field.ty)))?,
        Type::Tuple(tuple) => {
            let items = tuple.types().map(|item| of(&item)).collect::<Option<Vec<_>>>()?;
            json!({
                "type": "array",
                "minItems": items.len(),
                "maxItems": items.len(),
                "prefixItems": items,
                "items": {},
            })
        }
        Type::Enum(cases) => json!({"type": "string", "enum": cases.names().collect::<Vec<_>>()}),
        Type::Flags(flags) => {
            json!({
                "type": "array",
                "uniqueItems": true,
                "items": {"type": "string", "enum": flags.names().collect::<Vec<_>>()},
            })
        }
        // Null already stands for the outer none, so an inner option is wrapped.
        Type::Option(option) => match option.ty() {
            inner @ Type::Option(_) => json!({"anyOf": [case("some", Some(inner))?, {"type": "null"}]}),
            inner => json!({"anyOf": [of(&inner)?, {"type": "null"}]}),
        },
        Type::Variant(variant) => {
            json!({"anyOf": variant.cases().map(|one| case(one.name, one.ty)).collect::<Option<Vec<_>>>()?})
        }
        Type::Result(result) => json!({"anyOf": [case("ok", result.ok())?, case("err", result.err())?]}),
        _ => return None,
    })
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, Type)>) -> Option<Value> {
    let (mut properties, mut required) = (Object::new(), Vec::new());
    for (name, kind) in fields {
        properties.insert(name.into(), of(&kind)?);
        required.extend((!matches!(kind, Type::Option(_))).then_some(name));
    }
    Some(json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}))
}

fn case(name: &str, payload: Option<Type>) -> Option<Value> {
    let payload = payload.map_or(Some(json!({"type": "null"})), |payload| of(&payload))?;
    Some(json!({"type": "object", "properties": {name: payload}, "required": [name], "additionalProperties": false}))
}
