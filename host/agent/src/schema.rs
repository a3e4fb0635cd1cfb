//! Checking values against schemas that strangers wrote.

use std::sync::Arc;

use sandgate_core::abridge;
use serde_json::Value;

/// Checking runs on the host, outside any guest's limits, so a schema with its references followed must be within
/// these.
const MAX_NODES: usize = 50_000;
const MAX_DEPTH: usize = 128;

/// A compiled JSON Schema.
#[derive(Clone)]
pub struct Schema(Arc<jsonschema::Validator>);

impl Schema {
    /// Fails with the reason. A `$ref` is never followed outside the schema.
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let mut budget = MAX_NODES;
        measure(schema, schema, &mut Vec::new(), 0, &mut budget)?;
        match jsonschema::options().should_validate_formats(false).build(schema) {
            Ok(validator) => Ok(Self(Arc::new(validator))),
            Err(error) => Err(format!("the schema is not valid: {}", abridge(&error.to_string(), 200))),
        }
    }

    /// The first few ways in which the value misses the schema.
    pub fn fault_in(&self, value: &Value) -> Option<String> {
        if self.0.is_valid(value) {
            return None;
        }
        // Masked, because the sentence goes to the log too.
        let faults = self.0.iter_errors(value).take(3).map(|error| {
            let path = error.instance_path().to_string();
            let subject = path.strip_prefix('/').map_or("the value".into(), |path| format!("`{path}`"));
            abridge(&error.masked_with(subject).to_string(), 200)
        });
        Some(faults.collect::<Vec<_>>().join("; "))
    }
}

/// Walks the schema as a check would, following each reference that is not already being followed.
fn measure<'a>(
    node: &'a Value,
    root: &'a Value,
    open: &mut Vec<&'a str>,
    depth: usize,
    budget: &mut usize,
) -> Result<(), String> {
    let too_large = || {
        format!(
            "the schema is over the limit of {MAX_NODES} values or {MAX_DEPTH} levels, with its references followed"
        )
    };
    *budget = budget.checked_sub(1).filter(|_| depth <= MAX_DEPTH).ok_or_else(too_large)?;
    let unfollowable = || "the schema has a reference that is no pointer into itself, such as #/$defs/name".to_owned();
    if node["$dynamicRef"].is_string()
        || node["$recursiveRef"].is_string()
        || (depth > 0 && node["$id"].is_string() && node != root)
    {
        return Err(unfollowable());
    }
    if let Some(reference) = node["$ref"].as_str().filter(|reference| !open.contains(reference)) {
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer)).ok_or_else(unfollowable)?;
        open.push(reference);
        measure(target, root, open, depth + 1, budget)?;
        open.pop();
    }
    let fields = node
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| depth > 0 || !["$defs", "definitions"].contains(&key.as_str()));
    let mut inner = fields.map(|(_, field)| field).chain(node.as_array().into_iter().flatten());
    inner.try_for_each(|inner| measure(inner, root, open, depth + 1, budget))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_that_multiply_are_refused_and_recursive_ones_work() {
        let next = |level: usize| json!({"$ref": format!("#/$defs/{level}")});
        let mut definitions: Value =
            (0..40).map(|level| (level.to_string(), json!({"allOf": [next(level + 1), next(level + 1)]}))).collect();
        definitions["40"] = json!({"type": "integer"});
        assert!(
            Schema::compile(&json!({"$ref": "#/$defs/0", "$defs": definitions}))
                .err()
                .unwrap()
                .contains("over the limit")
        );

        let list = Schema::compile(&json!({"type": "object", "properties": {"next": {"$ref": "#"}}})).unwrap();
        assert_eq!(list.fault_in(&json!({"next": {"next": {}}})), None);
        assert!(list.fault_in(&json!({"next": {"next": 1}})).unwrap().contains("next/next"));
    }
}
