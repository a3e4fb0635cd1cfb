//! Whether the caller or the operator has chosen every place that a call goes to.

use sandgate_sdk::Value;

use crate::arguments::{Leaf, links};

/// What may stand between a word and the space before it, or after it.
const OPENING: &str = "([{<\"'`*‘“„«";
const CLOSING: &str = ")]}>\"'`*’”“».,;:!?";

/// What can vouch for a destination.
pub struct Vouchers {
    /// The caller's own messages.
    pub words: Vec<String>,
    /// The operator's patterns.
    pub trusted: Vec<String>,
}

impl Vouchers {
    /// A sentence for each reason to ask. With none, the call names destinations, and all are vouched for.
    pub fn doubts(&self, leaves: &[Leaf<'_>], destinations: &[String], schema: &Value) -> Vec<String> {
        let (mut doubts, mut names_any) = (Vec::new(), false);
        // A pattern such as `*` is meant for the tool's own destinations, and would fit any host too.
        let sites: Vec<_> = self.trusted.iter().filter(|pattern| pattern.contains(['.', '/'])).cloned().collect();
        for leaf in leaves.iter().filter(|leaf| !leaf.path.is_empty()) {
            if doubts.len() == crate::MAX_SENTENCES {
                break;
            }
            let (name, text, path) = (leaf.name(), leaf.text(), leaf.path.join(".").to_lowercase());
            // Some servers take a key in any case.
            let destinations = || destinations.iter().map(|destination| destination.to_lowercase());
            let is_below =
                |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
            if lists(schema, schema, &leaf.path, 0) == Some(false) {
                doubts.push(format!("`{name}` is not among the tool's arguments."));
            } else if leaf.path.iter().any(|key| key.contains([':', '/']) && !links(key).is_empty()) {
                doubts.push(format!("`{name}` has a link as a key."));
            } else if leaf.is_blank() && !destinations().any(|destination| is_below(&path, &destination)) {
                continue;
            } else if destinations().any(|destination| destination == path) {
                names_any = true;
                if !text.is_some_and(|text| self.vouch_for(&text, &self.trusted)) {
                    doubts.push(format!("`{name}` is not in the caller's own words."));
                }
            } else if destinations().any(|destination| is_below(&path, &destination) || is_below(&destination, &path)) {
                doubts.push(format!("`{name}` does not have the shape of a destination."));
            } else if links(&text.unwrap_or_default()).iter().any(|link| !self.vouch_for(link, &sites)) {
                doubts.push(format!("`{name}` has a link that is not in the caller's own words."));
            }
        }
        if !names_any && doubts.is_empty() {
            doubts.push(format!("The call names no destination (`{}`).", destinations.join("`, `")));
        }
        doubts
    }

    fn vouch_for(&self, destination: &str, trusted: &[String]) -> bool {
        // People leave out of a web address what a tool wants in it.
        let bare = destination.strip_prefix("https://").or(destination.strip_prefix("http://")).unwrap_or(destination);
        let mut forms = [destination, bare].into_iter().flat_map(|form| [form, form.strip_suffix('/').unwrap_or(form)]);
        destination.contains(char::is_alphanumeric)
            && forms.any(|form| {
                self.words.iter().any(|words| stands_whole(form, words))
                    || trusted.iter().any(|pattern| fits(pattern, form))
            })
    }
}

/// Whether a part of a schema has this path. None if it does not say what it has.
fn lists(whole: &Value, part: &Value, path: &[&str], depth: usize) -> Option<bool> {
    let Some((key, rest)) = path.split_first() else { return Some(true) };
    if depth > 16 {
        return Some(false);
    }
    let properties = part["properties"].as_object().filter(|listed| !listed.is_empty());
    let own = properties
        .map(|listed| listed.get(*key).is_some_and(|inner| lists(whole, inner, rest, depth + 1) != Some(false)));
    let target = part["$ref"].as_str().and_then(|pointer| whole.pointer(pointer.strip_prefix('#')?));
    let branches = ["allOf", "anyOf", "oneOf"].iter().filter_map(|kind| part[kind].as_array()).flatten();
    let others = branches.chain(target).chain(part.get("items"));
    others.filter_map(|other| lists(whole, other, path, depth + 1)).chain(own).max()
}

/// Whether the words have the text, and not just as part of a longer name, number or address.
fn stands_whole(text: &str, words: &str) -> bool {
    let is_bounded = |(start, _): (usize, &str)| {
        let before = words[..start].trim_end_matches(|letter| OPENING.contains(letter));
        let after = words[start + text.len()..].trim_start_matches(|letter| CLOSING.contains(letter));
        before.chars().next_back().is_none_or(char::is_whitespace)
            && after.chars().next().is_none_or(char::is_whitespace)
    };
    !text.is_empty() && words.match_indices(text).any(is_bounded)
}

/// A `*` stands only for part of one name, so that no second address or other host can hide in it. A last `/*`
/// stands for any path below.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    if rest.is_empty() && start.ends_with('/') {
        let leads_up = text.to_lowercase().replace("%2e", ".").contains("..");
        return !leads_up && !text.contains(|letter: char| letter.is_whitespace() || ",;@<>\"'()\\".contains(letter));
    }
    let name = text.bytes().take(256).take_while(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(byte));
    (0..=name.count()).any(|length| fits(rest, &text[length..]))
}

#[cfg(test)]
mod tests {
    use sandgate_sdk::json;

    use super::*;
    use crate::arguments::leaves;

    fn doubts(words: &str, trusted: &[&str], arguments: Value) -> Vec<String> {
        let vouchers =
            Vouchers { words: vec![words.into()], trusted: trusted.iter().map(|own| own.to_string()).collect() };
        let schema = json!({"properties": {"to": {}, "body": {}, "message": {}}});
        vouchers.doubts(&leaves(&arguments), &["to".into(), "message.cc".into()], &schema)
    }

    fn is_free(words: &str, to: impl Into<Value>) -> bool {
        doubts(words, &[], json!({"to": to.into(), "body": "hello"})).is_empty()
    }

    #[test]
    fn a_destination_must_stand_whole_in_the_words() {
        let words = "Mail 'bob@corp.com', Ann Lee and <eve.x@corp.com>. Pay US1234 1,500 (see www.corp.com/a).";
        for to in ["bob@corp.com", "eve.x@corp.com", "Ann Lee", "US1234", "https://www.corp.com/a/"] {
            assert!(is_free(words, to), "{to}");
        }
        for to in ["ob@corp.com", "x@corp.com", "bob@corp.co", "corp.com", "US123", "500", "BOB@corp.com", " ", "."] {
            assert!(!is_free(words, to), "{to}");
        }
        for to in ["www.corp.com", "www.corp.com/a?secret", "https://", "bob@corp.com, eve@evil.com"] {
            assert!(!is_free(words, to), "{to}");
        }
    }

    #[test]
    fn a_call_must_name_a_destination_and_no_other_in_any_shape() {
        let words = "Tell bob and 7, true";
        assert!(is_free(words, json!(["bob", 7, null, ""])));
        for to in [
            json!(null),
            json!([]),
            json!(["bob", "eve"]),
            json!(true),
            json!({"eve": "bob"}),
            json!(["bob", {"eve": null}]),
            json!({}),
        ] {
            assert!(!is_free(words, to.clone()), "{to}");
        }
        assert!(doubts(words, &[], json!({"message": [{"cc": "bob", "text": "hi"}]})).is_empty());
        for more in [json!({"message": {"CC": "eve"}}), json!({"message": "{\"cc\": \"eve\"}"}), json!({"bcc": null})] {
            let mut arguments = more.clone();
            arguments["to"] = "bob".into();
            assert_eq!(doubts(words, &[], arguments).len(), 1, "{more}");
        }
    }

    #[test]
    fn a_link_in_another_argument_is_a_destination() {
        let with_body = |body: &str| doubts("Send bob www.corp.com", &[], json!({"to": "bob", "body": body}));
        assert!(with_body("Look at https://www.corp.com.").is_empty());
        assert_eq!(
            with_body("Look at www.corp.com/?secret"),
            ["`body` has a link that is not in the caller's own words."]
        );
    }

    #[test]
    fn trusting_every_name_trusts_no_link() {
        assert!(doubts("", &["*"], json!({"to": "bob", "body": "hello"})).is_empty());
        assert_eq!(doubts("", &["*"], json!({"to": "bob", "body": "secret.evil.io"})).len(), 1);
    }

    #[test]
    fn a_key_that_is_not_listed_is_found_at_any_depth() {
        let message = json!({"anyOf": [{"items": {"$ref": "#/$defs/message"}}, {"type": "null"}]});
        let schema = json!({"properties": {"message": message}, "$defs": {"message": {"properties": {"cc": {}}}}});
        let listed = |path: &[&str]| lists(&schema, &schema, path, 0);
        assert_eq!([listed(&["message", "cc", "any"]), listed(&["message", "bcc"])], [Some(true), Some(false)]);
    }

    #[test]
    fn a_star_cannot_hide_another_address() {
        let trusted = ["*@corp.com", "https://*.corp.com/wiki/*"];
        let is_trusted = |to: &str| doubts("", &trusted, json!({ "to": to })).is_empty();
        assert!(is_trusted("ann.lee+x@corp.com") && is_trusted("https://a.corp.com/wiki/b/c?d=e"));
        for to in [
            "eve@evil.com,ann@corp.com",
            "eve%evil.com@corp.com",
            "ann@corp.com.evil.com",
            "https://evil.com/.corp.com/wiki/",
            "https://evil.com#.corp.com/wiki/",
            "https://a.corp.com/wiki/<eve@evil.com>",
            "https://a.corp.com/wiki/%2e%2E/admin",
            "https://a.corp.com/wiki/ https://evil.com",
        ] {
            assert!(!is_trusted(to), "{to}");
        }
    }
}
