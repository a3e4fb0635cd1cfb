//! The values in a call's arguments, and the links in those.

use sandgate_sdk::Value;

/// A value that is no list, and no object with fields.
pub struct Leaf<'a> {
    /// The keys that lead to it. Lists are passed through.
    pub path: Vec<&'a str>,
    pub value: &'a Value,
}

/// All but nulls and empty texts, which say nothing.
pub fn leaves(arguments: &Value) -> Vec<Leaf<'_>> {
    fn collect<'a>(value: &'a Value, path: &[&'a str], found: &mut Vec<Leaf<'a>>) {
        match value {
            Value::Null => {}
            Value::String(text) if text.is_empty() => {}
            Value::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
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

    /// A text, or a number as it is written.
    pub fn text(&self) -> Option<String> {
        match self.value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }
}

/// Each word that some program could take for a link. It errs towards too many, as a linker must not.
pub fn links(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "<>()[]{}\"'`|".contains(letter));
    words.map(|word| word.trim_end_matches(['.', ',', ';', ':', '!', '?'])).filter(|word| is_link(word))
}

fn is_link(word: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "-.".contains(letter);
    let is_mail_address = word.split_once('@').is_some_and(|(user, host)| {
        host.chars().all(is_in_name) && user.chars().all(|letter| is_in_name(letter) || "_+".contains(letter))
    });
    let has_scheme = word.contains("://") || word.starts_with("//") || word.to_lowercase().contains("mailto:");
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
            ("<http://intranet|here>", "http://intranet"),
            ("go to secret.evil.io!", "secret.evil.io"),
            ("*www.evil.example*", "*www.evil.example*"),
            ("ann@evil.com/secret", "ann@evil.com/secret"),
            ("10.1.2.3/secret", "10.1.2.3/secret"),
        ] {
            assert_eq!(links(text).collect::<Vec<_>>(), [link]);
        }
        assert_eq!(links("Ask ann@corp.com for notes.txt, e.g. by 3.30. It costs 1.5.").count(), 0);
    }
}
