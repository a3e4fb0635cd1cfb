//! What a plugin or a program was refused, as that stands under the config of now.

use sandgate_core::Patterns;
use sandgate_net::OriginPattern;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

/// Something that a component or a program tried without a grant.
#[derive(Serialize, ToSchema)]
pub(super) struct Denial {
    /// Unix seconds.
    at: i64,
    message: String,
    /// The config line that would allow it, with all that its key grants now.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<String>,
    /// Whether the config has that key already, so that the line must take its place.
    replaces: bool,
    /// Whether the config now allows it.
    granted: bool,
}

impl Denial {
    /// `line` would grant it alone, and `allow` is the table of grants that its source has now.
    pub(super) fn new(at: i64, message: String, line: Option<&str>, allow: &Value) -> Self {
        let mut denial = Self { at, message, line: None, replaces: false, granted: false };
        let Some((key, wanted)) = line.and_then(|line| line.strip_prefix("allow.")?.split_once(" = ")) else {
            return denial;
        };
        let present = key.split('.').fold(allow, |table, name| &table[name]);
        let Ok(wanted) = wanted.parse::<toml::Value>() else { return denial };
        let value = match wanted.as_array() {
            Some(wanted) => {
                let mut items: Vec<_> = present.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
                let is_missing = |item: &&str| !items.iter().any(|grant| covers(key, grant, item));
                let missing: Vec<_> = wanted.iter().filter_map(toml::Value::as_str).filter(is_missing).collect();
                denial.granted = missing.is_empty();
                // `llm = true` makes way for `llm.models`.
                denial.replaces = !items.is_empty() || (key == "llm.models" && allow["llm"] == true);
                items.extend(missing);
                items.into()
            }
            None => {
                denial.granted = *present == true || present.is_object();
                wanted
            }
        };
        denial.replaces &= !denial.granted;
        denial.line = (!denial.granted).then(|| format!("allow.{key} = {value}"));
        denial
    }
}

/// Whether one item of the list `key` grants what is wanted.
fn covers(key: &str, grant: &str, wanted: &str) -> bool {
    match key {
        "http" => {
            let (pattern, url) = (grant.parse::<OriginPattern>().ok(), wanted.parse().ok());
            pattern.zip(url).is_some_and(|(pattern, url)| pattern.matches(&url))
        }
        "tools" => Patterns::new([grant]).matches(wanted),
        "upstreams" => grant == wanted || grant == "*",
        _ => grant == wanted,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_keeps_the_earlier_grants_and_is_gone_once_it_is_granted() {
        let allow =
            json!({"http": ["https://*.a.test"], "tools": ["calc__*"], "upstreams": [], "llm": true, "kv": false});
        for (asked, offered, replaces) in [
            (r#"http = ["https://b.test"]"#, Some(r#"http = ["https://*.a.test", "https://b.test"]"#), true),
            (r#"http = ["https://www.a.test"]"#, None, false),
            (r#"tools = ["notes__save"]"#, Some(r#"tools = ["calc__*", "notes__save"]"#), true),
            (r#"tools = ["calc__evaluate"]"#, None, false),
            (r#"upstreams = ["crm"]"#, Some(r#"upstreams = ["crm"]"#), false),
            (r#"llm.models = ["a:b", "a:c"]"#, Some(r#"llm.models = ["a:b", "a:c"]"#), true),
            ("kv = true", Some("kv = true"), false),
            ("llm = true", None, false),
        ] {
            let denial = Denial::new(0, String::new(), Some(&format!("allow.{asked}")), &allow);
            let expected = (offered.map(|line| format!("allow.{line}")), replaces, offered.is_none());
            assert_eq!((denial.line, denial.replaces, denial.granted), expected, "{asked}");
        }
    }
}
