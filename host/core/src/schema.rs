//! JSON Schema's references.

use serde_json::{Value, json};

/// References can multiply a small document, so only this many are followed in one value, and only this deep.
const MAX_REFERENCES: usize = 2000;
const MAX_DEPTH: usize = 64;

/// The value with each local `$ref` replaced by what it points to in `document`. One that is recursive, leads
/// elsewhere, or is over the limits becomes the schema that allows anything.
pub fn inline_refs(value: &Value, document: &Value) -> Value {
    Inliner { document, open: Vec::new(), budget: MAX_REFERENCES }.inline(value, 0)
}

/// A schema with no reference, and without the definitions that only references lead to.
pub fn self_contained(schema: &Value) -> Value {
    let fields = schema.as_object().into_iter().flatten();
    let used = fields.filter(|(key, _)| !matches!(key.as_str(), "$defs" | "definitions"));
    inline_refs(&used.map(|(key, field)| (key.clone(), field.clone())).collect(), schema)
}

struct Inliner<'a> {
    document: &'a Value,
    open: Vec<&'a str>,
    budget: usize,
}

impl<'a> Inliner<'a> {
    fn inline(&mut self, value: &'a Value, depth: usize) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.inline(item, depth + 1)).collect(),
            Value::Object(fields) => {
                let reference = value["$ref"].as_str();
                let target = reference.and_then(|reference| self.follow(reference, depth)).filter(Value::is_object);
                let mut merged = target.unwrap_or_else(|| json!({}));
                for (key, field) in fields.iter().filter(|(key, _)| reference.is_none() || *key != "$ref") {
                    merged[key] = self.inline(field, depth + 1);
                }
                merged
            }
            scalar => scalar.clone(),
        }
    }

    fn follow(&mut self, reference: &'a str, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH || self.open.contains(&reference) {
            return None;
        }
        self.budget = self.budget.checked_sub(1)?;
        let target = self.document.pointer(&reference.strip_prefix('#')?.replace("%7B", "{").replace("%7D", "}"))?;
        self.open.push(reference);
        let inlined = self.inline(target, depth + 1);
        self.open.pop();
        Some(inlined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recursive_reference_is_followed_once_and_keeps_its_siblings() {
        let document =
            json!({"$defs": {"node": {"properties": {"next": {"$ref": "#/$defs/node"}, "$ref": {"type": "string"}}}}});
        assert_eq!(
            inline_refs(&json!({"$ref": "#/$defs/node", "description": "A list."}), &document),
            json!({"properties": {"next": {}, "$ref": {"type": "string"}}, "description": "A list."})
        );
    }
}
