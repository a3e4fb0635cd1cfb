//! Mending a model's arguments where the schema leaves one reading of them, such as 5 for `"5"`.

use sandgate_core::self_contained;
use serde_json::{Value, json};

pub(super) fn mend(arguments: &mut Value, schema: &Value) {
    // Text here is arguments that were cut off.
    if arguments.is_object() {
        mend_value(arguments, &[&self_contained(schema)]);
    }
}

/// The value is left as it is if any of the schemas, or of their branches, may take it.
fn mend_value(value: &mut Value, schemas: &[&Value]) {
    let forms: Vec<_> = schemas.iter().flat_map(|schema| forms_of(schema)).collect();
    if !forms.iter().any(|form| takes(form, value)) {
        let mut fitting =
            readings(value, &forms).into_iter().filter(|reading| forms.iter().any(|form| takes(form, reading)));
        let (Some(only), None) = (fitting.next(), fitting.next()) else { return };
        *value = only;
    }
    let forms: Vec<_> = forms.into_iter().filter(|form| takes(form, value)).collect();
    match value {
        Value::Array(items) => {
            let schemas: Option<Vec<_>> =
                forms.iter().map(|form| form.says("items").find(|items| items.is_object())).collect();
            if let Some(schemas) =
                schemas.filter(|_| forms.iter().all(|form| form.says("prefixItems").next().is_none()))
            {
                items.iter_mut().for_each(|item| mend_value(item, &schemas));
            }
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let schemas: Vec<_> = forms.iter().filter_map(|form| form.property(name)).collect();
            let is_required =
                forms.iter().flat_map(|form| form.says("required")).flat_map(list).any(|required| required == name);
            if field.is_null() {
                return schemas.is_empty()
                    || is_required
                    || schemas.iter().flat_map(|schema| forms_of(schema)).any(|form| takes(&form, field));
            }
            mend_value(field, &schemas);
            true
        }),
        _ => {}
    }
}

/// One way to fit a schema: the parts that all apply, with one branch of each choice.
#[derive(Clone)]
struct Form<'a>(Vec<&'a Value>);

impl<'a> Form<'a> {
    fn says(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter_map(move |part| part.get(keyword))
    }

    fn property(&self, name: &str) -> Option<&'a Value> {
        let others = || {
            self.says("additionalProperties")
                .find(|rest| rest.is_object() && self.says("patternProperties").next().is_none())
        };
        self.says("properties").find_map(|all| all.get(name)).or_else(others)
    }
}

/// A schema with more forms than are worth going through counts as one that takes anything.
fn forms_of(schema: &Value) -> Vec<Form<'_>> {
    const MOST: usize = 64;
    let all = list(&schema["allOf"]).iter().map(forms_of);
    let choices = ["anyOf", "oneOf"]
        .iter()
        .filter_map(|key| schema.get(key))
        .map(|branches| list(branches).iter().flat_map(forms_of).collect());
    let mut forms = vec![Form(vec![schema])];
    for further in all.chain(choices) {
        let further: Vec<Form<'_>> = further;
        if forms.len() * further.len() > MOST {
            return vec![Form(Vec::new())];
        }
        forms =
            forms.iter().flat_map(|form| further.iter().map(|more| Form([&form.0[..], &more.0].concat()))).collect();
    }
    forms
}

/// Goes by the type and the listed values alone.
fn takes(form: &Form<'_>, value: &Value) -> bool {
    let is_a = |kind: &Value| match (kind.as_str().unwrap_or_default(), value) {
        ("integer", Value::Number(number)) => number.as_f64().is_some_and(|number| number.fract() == 0.0),
        ("null", Value::Null)
        | ("boolean", Value::Bool(_))
        | ("number", Value::Number(_))
        | ("string", Value::String(_))
        | ("array", Value::Array(_))
        | ("object", Value::Object(_)) => true,
        _ => false,
    };
    let equals =
        |listed: &Value| listed == value || listed.as_f64().is_some_and(|number| value.as_f64() == Some(number));
    form.says("type").all(|kinds| is_a(kinds) || list(kinds).iter().any(is_a))
        && form.says("enum").all(|listed| list(listed).iter().any(equals))
        && form.says("const").all(equals)
}

/// All that the model may have meant.
fn readings(value: &Value, forms: &[Form<'_>]) -> Vec<Value> {
    let mut readings = Vec::new();
    match value {
        Value::Null => return readings,
        Value::String(text) => {
            let flag = ["true", "false"].into_iter().find(|flag| text.eq_ignore_ascii_case(flag));
            readings.extend(serde_json::from_str::<Value>(flag.unwrap_or(text)).ok());
            let listed = forms.iter().flat_map(|form| form.says("enum").flat_map(list).chain(form.says("const")));
            for same in listed.filter(|listed| listed.as_str().is_some_and(|listed| listed.eq_ignore_ascii_case(text)))
            {
                readings.extend((!readings.contains(same)).then(|| same.clone()));
            }
            // Text that is, or may be, a list of its own is not one item.
            if text.trim().is_empty() || text.trim_start().starts_with('[') || text.contains([',', '\n']) {
                return readings;
            }
        }
        Value::Number(_) | Value::Bool(_) => readings.push(value.to_string().into()),
        Value::Array(_) => return readings,
        Value::Object(_) => {}
    }
    readings.push(json!([value]));
    readings
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mended(schema: Value, value: &Value) -> Value {
        let mut arguments = json!({ "p": value });
        mend(&mut arguments, &json!({"properties": {"p": schema}, "$defs": {"count": {"type": "integer"}}}));
        arguments.get("p").cloned().unwrap_or(json!("left out"))
    }

    #[test]
    fn a_value_with_one_reading_gets_it() {
        let counts = json!({"type": "array", "items": {"$ref": "#/$defs/count"}});
        for (schema, sent, meant) in [
            (json!({"type": "integer"}), json!("25000000000000000001"), "25000000000000000001".parse().unwrap()),
            (json!({"anyOf": [{"type": "boolean"}, {"type": "null"}]}), json!("True"), json!(true)),
            (json!({"type": "string"}), json!(null), json!("left out")),
            (json!({"type": "string"}), json!(5), json!("5")),
            (json!({"enum": ["open", "closed"]}), json!("Open"), json!("open")),
            (counts.clone(), json!("[1, \"2\"]"), json!([1, 2])),
            (counts, json!(1), json!([1])),
            (
                json!({"allOf": [{"type": "object"}, {"additionalProperties": {"type": "number"}}]}),
                json!("{\"a\": \"1.5\"}"),
                json!({"a": 1.5}),
            ),
        ] {
            assert_eq!(mended(schema, &sent), meant);
        }
    }

    #[test]
    fn a_value_that_fits_or_has_no_single_reading_stays() {
        for (schema, sent) in [
            (json!({"type": ["string", "integer"]}), json!("5")),
            (json!({"type": ["string", "null"]}), json!(null)),
            (json!({}), json!(null)),
            (json!({"type": "integer"}), json!("5.5")),
            (json!({"type": "integer"}), json!("007")),
            (json!({"type": ["integer", "array"]}), json!("5")),
            (json!({"type": "array"}), json!("a, b")),
            (json!({"enum": ["a", "A "]}), json!("b")),
            (json!({"enum": ["mb", "MB"]}), json!("Mb")),
            (json!({"properties": {"q": {"type": "string"}}, "required": ["q"]}), json!({"q": null})),
        ] {
            assert_eq!(mended(schema, &sent), sent);
        }
    }
}
