//! Between JSON and WIT values, in the forms that `schema` describes.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// None if the JSON does not fit the type.
pub(super) fn from_json(kind: &Type, json: &Value) -> Option<Val> {
    Some(match kind {
        Type::Bool => Val::Bool(json.as_bool()?),
        Type::U8 => Val::U8(integer(json)?),
        Type::U16 => Val::U16(integer(json)?),
        Type::U32 => Val::U32(integer(json)?),
        Type::U64 => Val::U64(integer(json)?),
        Type::S8 => Val::S8(integer(json)?),
        Type::S16 => Val::S16(integer(json)?),
        Type::S32 => Val::S32(integer(json)?),
        Type::S64 => Val::S64(integer(json)?),
        Type::Float32 => Val::Float32(float(json, |float| (float as f32).into())? as f32),
        Type::Float64 => Val::Float64(float(json, |float| float)?),
        Type::Char => Val::Char(json.as_str()?.parse().ok()?),
        Type::String => Val::String(json.as_str()?.into()),
        Type::List(list) => {
            Val::List(json.as_array()?.iter().map(|item| from_json(&list.ty(), item)).collect::<Option<_>>()?)
        }
        Type::Record(record) => {
            let fields =
                record.fields().map(|field| Some((field.name.into(), from_json(&field.ty, &json[field.name])?)));
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Type::Tuple(tuple) => Val::Tuple(
            tuple.types().enumerate().map(|(place, item)| from_json(&item, &json[place])).collect::<Option<_>>()?,
        ),
        Type::Enum(_) => Val::Enum(json.as_str()?.into()),
        Type::Flags(_) => {
            Val::Flags(json.as_array()?.iter().map(|flag| flag.as_str().map(Into::into)).collect::<Option<_>>()?)
        }
        Type::Option(_) if json.is_null() => Val::Option(None),
        Type::Option(option) => {
            let inner = if matches!(option.ty(), Type::Option(_)) { json.get("some")? } else { json };
            Val::Option(payload(Some(option.ty()), inner)?)
        }
        Type::Variant(variant) => {
            let (case, inner) = variant.cases().find_map(|case| json.get(case.name).map(|inner| (case, inner)))?;
            Val::Variant(case.name.into(), payload(case.ty, inner)?)
        }
        Type::Result(result) => Val::Result(match json.get("ok") {
            Some(inner) => Ok(payload(result.ok(), inner)?),
            None => Err(payload(result.err(), json.get("err")?)?),
        }),
        _ => return None,
    })
}

fn payload(kind: Option<Type>, json: &Value) -> Option<Option<Box<Val>>> {
    kind.map_or(Some(None), |kind| from_json(&kind, json).map(|value| Some(Box::new(value))))
}

/// JSON Schema counts `2.0` as an integer, and A2A's protobuf forms write it so.
fn integer<T: TryFrom<i128>>(json: &Value) -> Option<T> {
    let number = json.as_number()?;
    let text = number.as_str();
    let without_zeros =
        || text.split_once('.').filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'))?.0.parse().ok();
    let small = || {
        number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 2f64.powi(53)).map(|float| float as i128)
    };
    number.as_i128().or_else(without_zeros).or_else(small)?.try_into().ok()
}

/// A fraction becomes the nearest float, as in any language. An integer that the type would round does not fit it.
fn float(json: &Value, nearest: fn(f64) -> f64) -> Option<f64> {
    let number = json.as_number()?;
    let float = nearest(number.as_f64()?);
    (float.is_finite() && (number.is_f64() || format!("{float:.0}") == number.as_str())).then_some(float)
}

pub(super) fn to_json(value: Val) -> Value {
    let inner = |payload: Option<Box<Val>>| payload.map_or(Value::Null, |payload| to_json(*payload));
    match value {
        Val::Bool(value) => value.into(),
        Val::U8(value) => value.into(),
        Val::U16(value) => value.into(),
        Val::U32(value) => value.into(),
        Val::U64(value) => value.into(),
        Val::S8(value) => value.into(),
        Val::S16(value) => value.into(),
        Val::S32(value) => value.into(),
        Val::S64(value) => value.into(),
        // By way of its shortest decimal form, so that 0.1 stays 0.1.
        Val::Float32(value) => value.to_string().parse::<f64>().ok().into(),
        Val::Float64(value) => value.into(),
        Val::Char(value) => value.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => fields.into_iter().map(|(name, value)| (name, to_json(value))).collect(),
        Val::Flags(flags) => flags.into(),
        Val::Option(Some(nested)) if matches!(*nested, Val::Option(_)) => json!({"some": to_json(*nested)}),
        Val::Option(payload) => inner(payload),
        Val::Variant(case, payload) => json!({case: inner(payload)}),
        Val::Result(Ok(payload)) => json!({"ok": inner(payload)}),
        Val::Result(Err(payload)) => json!({"err": inner(payload)}),
        _ => Value::Null,
    }
}
