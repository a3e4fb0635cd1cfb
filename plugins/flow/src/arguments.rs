//! The values in a call's arguments, and the links in those.

use sandgate_sdk::Value;

/// A value with no other inside it.
pub struct Leaf<'a> {
    /// The keys that lead to it. Lists are passed through.
    pub path: Vec<&'a str>,
    pub value: &'a Value,
}

pub fn leaves(arguments: &Value) -> Vec<Leaf<'_>> {
    fn collect<'a>(value: &'a Value, path: &[&'a str], found: &mut Vec<Leaf<'a>>) {
        match value {
            Value::Array(items) if !items.is_empty() => items.iter().for_each(|item| collect(item, path, found)),
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(key, field)| collect(field, &[path, &[key]].concat(), found));
            }
            _ => found.push(Leaf { path: path.into(), value }),
        }
    }

    let mut found = Vec::new();
    collect(arguments, &[], &mut found);
    found
}

impl Leaf<'_> {
    /// Its path, for a sentence. A model chooses the keys, so only plain ones are shown as they are.
    pub fn name(&self) -> String {
        let plain = |letter: char| if letter.is_alphanumeric() || "._-$@".contains(letter) { letter } else { '?' };
        self.path.join(".").chars().take(60).map(plain).collect()
    }

    /// Whether it says as little as leaving it out would.
    pub fn is_blank(&self) -> bool {
        self.value.is_null() || *self.value == "" || self.value.is_array()
    }

    /// A text, or a number as it is written.
    pub fn text(&self) -> Option<String> {
        match self.value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }
}

/// All that some program could take for a link, each up to the next space. It errs towards too many.
pub fn links(text: &str) -> Vec<String> {
    const MARKS: [char; 12] = ['<', '>', '(', ')', '[', ']', '{', '}', '"', '\'', '`', '|'];
    // Markdown, HTML and browsers undo these.
    let text = html_escape::decode_html_entities(text).replace(['\\', '\t'], "").replace(['。', '．', '｡'], ".");
    let link_in = |word: &str| {
        let mut start = 0;
        for piece in word.split(MARKS) {
            if is_link(piece.trim_end_matches(|letter| ".,;:!?".contains(letter))) {
                return Some(
                    word[start..].trim_end_matches(|last| MARKS.contains(&last) || ".,;:!?".contains(last)).into(),
                );
            }
            start += piece.len() + 1;
        }
        None
    };
    text.split_whitespace().filter_map(link_in).collect()
}

fn is_link(word: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "-.".contains(letter);
    let is_mail_address = word.split_once('@').is_some_and(|(user, host)| {
        host.chars().all(is_in_name) && user.chars().all(|letter| is_in_name(letter) || "_+".contains(letter))
    });
    let has_scheme = word.contains("://")
        || word.starts_with("//")
        || ["http:", "https:", "mailto:"].iter().any(|scheme| word.to_lowercase().contains(scheme));
    has_scheme || (!is_mail_address && word.split(|letter| !is_in_name(letter)).any(is_host))
}

fn is_host(name: &str) -> bool {
    let name = name.trim_matches(['.', '-']).to_lowercase();
    let has_domain = |(_, last): (&str, &str)| tld::exist(last) || name.starts_with("www.");
    name.parse::<std::net::Ipv4Addr>().is_ok() || name.rsplit_once('.').is_some_and(has_domain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_found_however_it_is_dressed() {
        for (text, link) in [
            ("see https://a.example/x?y=1.", "https://a.example/x?y=1"),
            ("![](//leak/secret)", "//leak/secret"),
            ("<a href=\"EVIL.COM/s\">", "EVIL.COM/s"),
            ("[here](https://a.com'x@evil.com)", "https://a.com'x@evil.com"),
            (r"![](https\:\/\/evil\.com)", "https://evil.com"),
            ("src='&#47;&#47;evil&period;com'", "//evil.com"),
            ("evil。c\tom", "evil.com"),
            ("http:1249763844", "http:1249763844"),
            ("go to secret.evil.io!", "secret.evil.io"),
            ("*www.evil.example*", "*www.evil.example*"),
            ("ann@evil.com/secret", "ann@evil.com/secret"),
            ("10.1.2.3/secret", "10.1.2.3/secret"),
        ] {
            assert_eq!(links(text), [link]);
        }
        assert_eq!(links("Ask ann@corp.com for notes.txt, e.g. by 3.30. It costs 1.5.").len(), 0);
    }
}
