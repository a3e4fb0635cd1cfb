use serde_json::json;

use super::*;

fn fault(schema: &Value, value: Value) -> Option<String> {
    Schema::compile(schema).unwrap().fault_in(&value)
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

#[test]
fn every_kind_of_reference_is_followed() {
    let taking = |reference: Value, target: Value| json!({"properties": {"n": reference}, "$defs": {"it": target}});
    for schema in [
        taking(json!({"$ref": "#/$defs/it"}), json!({"type": "integer"})),
        taking(json!({"$ref": "#count"}), json!({"$anchor": "count", "type": "integer"})),
        taking(json!({"$ref": "urn:example:count"}), json!({"$id": "urn:example:count", "type": "integer"})),
        taking(json!({"$dynamicRef": "#count"}), json!({"$dynamicAnchor": "count", "type": "integer"})),
        taking(json!({"$id": "#/properties/n", "type": "integer"}), json!({})),
        taking(json!({"type": "integer", "minimum": 0, "exclusiveMinimum": true}), json!({})),
    ] {
        assert_eq!(fault(&schema, json!({"n": 1})), None, "{schema}");
        assert!(fault(&schema, json!({"n": "one"})).unwrap().contains("`n` is not of type"), "{schema}");
    }
}

#[test]
fn a_reference_to_elsewhere_is_refused() {
    for reference in ["https://example.com/schema.json", "file:///etc/passwd", "#/$defs/missing"] {
        assert!(Schema::compile(&json!({"$ref": reference})).err().unwrap().contains("not valid"));
    }
}

#[test]
fn a_wrong_leaf_deep_in_a_recursive_filter_is_refused_by_its_argument() {
    let join = |operator: &str| {
        let operands = json!({"type": "array", "items": {"$ref": "#/$defs/filter"}});
        json!({"type": "object", "properties": {"op": {"pattern": operator}, "of": operands}, "required": ["op"]})
    };
    let filter = json!({"anyOf": [join("and"), join("or"), join("not"), {"type": "string"}]});
    let schema = json!({"properties": {"filter": {"$ref": "#/$defs/filter"}}, "$defs": {"filter": filter}});
    for depth in [1, 14, 55] {
        let nested = |leaf| json!({"filter": (0..depth).fold(leaf, |inner, _| json!({"of": [inner], "op": "not"}))});
        assert_eq!(fault(&schema, nested(json!("a = 1"))), None);
        assert!(fault(&schema, nested(json!(1))).unwrap().starts_with("`filter` "), "{depth}");
    }
}

#[test]
fn references_that_multiply_are_checked() {
    let next = |level: usize| json!({"$ref": format!("#/$defs/{level}")});
    let level = |level: usize| (level.to_string(), json!({"allOf": [next(level + 1), next(level + 1)]}));
    let mut definitions: Value = (0..40).map(level).collect();
    definitions["40"] = json!({"type": "integer"});
    let schema = json!({"properties": {"n": next(0)}, "$defs": definitions});
    assert_eq!(fault(&schema, json!({"n": 1})), None);
    assert!(fault(&schema, json!({"n": "one"})).unwrap().starts_with("`n` "));
}

#[test]
fn a_chain_of_references_that_would_overflow_the_stack_is_refused() {
    let link = |link: usize| (link.to_string(), json!({"type": "object", "$ref": format!("#/$defs/{}", link + 1)}));
    let mut definitions: Value = (0..5000).map(link).collect();
    definitions["5000"] = json!({});
    let schema = json!({"$ref": "#/$defs/0", "$defs": definitions});
    assert!(fault(&schema, json!({})).unwrap().contains("too much work"));
}

#[test]
fn work_that_grows_with_both_the_schema_and_the_value_is_refused() {
    let bounds: Value = (0..2000).map(|bound| json!({"minimum": -bound})).collect();
    let schema = json!({"items": {"allOf": bounds}});
    assert_eq!(fault(&schema, json!([1, 2, 3])), None);
    assert!(fault(&schema, vec![1; 1000].into()).unwrap().contains("too much work"));
}

#[test]
fn a_fault_in_a_large_value_is_named() {
    let schema = json!({"properties": {"all": {"items": {"enum": [1, 2, {"a": 1}]}}}});
    let mut items = vec![json!({"a": 1}); 50_000];
    assert_eq!(fault(&schema, json!({ "all": items })), None);
    items.push(json!(3));
    assert!(fault(&schema, json!({ "all": items })).unwrap().starts_with("`all/50000` is not one of"));
    assert!(fault(&schema, json!({"all": vec![3; 50_000]})).unwrap().starts_with("`all/0` is not one of"));
}

#[test]
fn numbers_are_compared_exactly_and_have_a_limit() {
    let schema = parsed(r#"{"properties": {"n": {"type": "integer", "maximum": 25000000000000000001}}}"#);
    assert_eq!(fault(&schema, parsed(r#"{"n": 25000000000000000001}"#)), None);
    assert!(fault(&schema, parsed(r#"{"n": 25000000000000000002}"#)).unwrap().contains("maximum"));
    assert!(fault(&schema, parsed(r#"{"n": 1e-999999999999}"#)).unwrap().starts_with("`n` is a number over"));
}
