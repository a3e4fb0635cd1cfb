//! Taking the operator's secrets out of what comes back.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use base64::prelude::*;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sandgate_core::{Caller, Content, Failure, FileSource, Part, Template};
use serde_json::Value;

use crate::credentials;

const MARK: &str = "[redacted]";

/// Shorter values turn up in ordinary text.
const SHORTEST: usize = 4;

/// A result is someone's data, so it loses only a value that could not be there by chance: one of this length, or if
/// it could be a word, of that.
const SHORTEST_IN_RESULTS: usize = 8;
const SHORTEST_WORD_IN_RESULTS: usize = 16;

/// Takes known secrets out of text. It is a second line of defence: a server that re-encodes one gets past it.
#[derive(Clone, Default)]
pub struct Redactor {
    /// The longest first, since one may hold another.
    echoes: Vec<Echo>,
    rotating: Option<RotatingSecret>,
}

/// A secret, in one form that servers give it back in.
#[derive(Clone, PartialEq)]
struct Echo {
    text: String,
    /// Whether it could be in a result by chance.
    is_common: bool,
}

/// What a text is part of.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Diagnostic,
    Result,
}

impl Redactor {
    /// Adds the credentials in one of an upstream's headers, variables or addresses.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        credentials::in_setting(name, value).iter().for_each(|secret| self.add(secret));
    }

    /// Adds those in its command's arguments.
    pub fn add_arguments(&mut self, arguments: &[Template]) {
        let arguments: Vec<_> = arguments.iter().map(Template::bare).collect();
        credentials::in_arguments(&arguments).iter().for_each(|secret| self.add(secret));
    }

    /// A copy that also knows the caller's own secrets.
    #[must_use]
    pub fn with_secrets_of(&self, caller: &Caller) -> Self {
        let mut redactor = self.clone();
        caller.secrets.values().for_each(|secret| redactor.add(secret));
        redactor
    }

    /// Adds a secret, in each form that servers echo.
    pub fn add(&mut self, secret: &str) {
        self.echoes.extend(echoes(secret));
        self.echoes.sort_by(|a, b| b.text.len().cmp(&a.text.len()).then(a.text.cmp(&b.text)));
        self.echoes.dedup();
    }

    /// Adds a secret whose later values this redactor and its copies will know too.
    pub fn follow(&mut self, secret: RotatingSecret) {
        self.rotating = Some(secret);
    }

    /// An error or a line of a log, without the secrets.
    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.strip_text(&mut text, Within::Diagnostic);
        text
    }

    /// The failure without the secrets.
    pub fn failure(&self, mut failure: Failure) -> Failure {
        failure.extra.iter_mut().flat_map(|extra| extra.values_mut()).for_each(|detail| self.json(detail));
        Failure { message: self.text(&failure.message), ..failure }
    }

    /// Takes the secrets out of an error or a log message in JSON.
    pub fn json(&self, value: &mut Value) {
        self.strip_json(value, Within::Diagnostic);
    }

    /// Takes them out of a result in JSON.
    pub fn result(&self, value: &mut Value) {
        if !self.is_empty() {
            self.strip_json(value, Within::Result);
        }
    }

    /// A result without the secrets.
    pub fn content(&self, mut content: Content) -> Content {
        for part in &mut content.parts {
            match part {
                Part::Text(text) => self.strip_text(text, Within::Result),
                Part::Data(value) | Part::Other(value) => self.result(value),
                Part::File(file) => match &mut file.source {
                    FileSource::Bytes(bytes) => self.file(bytes),
                    FileSource::Url(url) => self.strip_text(url, Within::Result),
                },
            }
        }
        content
    }

    /// Takes the secrets out of a file in a result.
    pub fn file(&self, bytes: &mut Vec<u8>) {
        self.strip_bytes(bytes, Within::Result);
    }

    /// Whether it knows no secret.
    pub fn is_empty(&self) -> bool {
        self.echoes.is_empty() && self.rotating.is_none()
    }

    pub(crate) fn bytes(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        self.strip_bytes(&mut bytes, Within::Diagnostic);
        bytes
    }

    fn strip_json(&self, value: &mut Value, within: Within) {
        match value {
            Value::String(text) => self.strip_text(text, within),
            Value::Number(number) if self.is_secret(number.as_str()) => *value = MARK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strip_json(item, within)),
            Value::Object(fields) => {
                if fields.keys().any(|name| self.is_in(name)) {
                    for (mut name, field) in std::mem::take(fields) {
                        self.strip_text(&mut name, Within::Result);
                        fields.insert(name, field);
                    }
                }
                fields.values_mut().for_each(|field| self.strip_json(field, within));
            }
            _ => {}
        }
    }

    fn is_secret(&self, text: &str) -> bool {
        let mut is_secret = false;
        self.for_each_secret(Within::Result, |secret| is_secret |= text == secret);
        is_secret
    }

    fn is_in(&self, text: &str) -> bool {
        let mut is_in = false;
        self.for_each_secret(Within::Result, |secret| is_in |= text.contains(secret));
        is_in
    }

    fn strip_text(&self, text: &mut String, within: Within) {
        self.for_each_secret(within, |secret| {
            if text.contains(secret) {
                *text = text.replace(secret, MARK);
            }
        });
    }

    fn strip_bytes(&self, bytes: &mut Vec<u8>, within: Within) {
        self.for_each_secret(within, |secret| {
            let (mut clean, mut copied) = (Vec::new(), 0);
            for start in memchr::memmem::find_iter(bytes, secret) {
                clean.extend([&bytes[copied..start], MARK.as_bytes()].concat());
                copied = start + secret.len();
            }
            if copied > 0 {
                *bytes = [&clean, &bytes[copied..]].concat();
            }
        });
    }

    fn for_each_secret(&self, within: Within, visit: impl FnMut(&str)) {
        let recent = self.rotating.as_ref().map(RotatingSecret::recent);
        let all = recent.iter().flat_map(|values| values.iter().flatten()).chain(&self.echoes);
        all.filter(|echo| within == Within::Diagnostic || !echo.is_common).map(|echo| &*echo.text).for_each(visit);
    }
}

/// A secret that changes while connections are open, such as a token that is refreshed. Its copies share its values.
#[derive(Clone, Default)]
pub struct RotatingSecret(Arc<Mutex<VecDeque<Vec<Echo>>>>);

impl RotatingSecret {
    /// A reply may still quote a value that was replaced while its request ran.
    const REMEMBERED: usize = 8;

    /// Notes its present value.
    pub fn set(&self, value: &str) {
        let (forms, mut recent) = (echoes(value), self.recent());
        if !recent.contains(&forms) {
            recent.push_front(forms);
            recent.truncate(Self::REMEMBERED);
        }
    }

    /// The [`echoes`] of each recent value.
    fn recent(&self) -> MutexGuard<'_, VecDeque<Vec<Echo>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A secret with and without its scheme, and the password in a Basic login; each also escaped for a URL and for JSON.
fn echoes(secret: &str) -> Vec<Echo> {
    let secret = secret.trim();
    let credential = secret.split_once(' ').map(|(_scheme, credential)| credential.trim());
    let login =
        secret.strip_prefix("Basic ").and_then(|login| String::from_utf8(BASE64_STANDARD.decode(login).ok()?).ok());
    let password = login.as_deref().and_then(|login| Some(login.split_once(':')?.1));
    let escaped = |plain: &str| {
        let json = Value::from(plain).to_string();
        let form = url::form_urlencoded::byte_serialize(plain.as_bytes()).collect();
        let percent = utf8_percent_encode(plain, NON_ALPHANUMERIC).to_string();
        let is_word = plain.chars().skip(1).all(|letter| letter.is_lowercase() || letter == '_');
        let is_common = plain.len() < if is_word { SHORTEST_WORD_IN_RESULTS } else { SHORTEST_IN_RESULTS };
        [plain.into(), json[1..json.len() - 1].into(), plain.replace('/', "\\/"), form, percent]
            .map(|text| Echo { text, is_common })
    };
    let plain = [secret].into_iter().chain(credential).chain(password).filter(|plain| plain.len() >= SHORTEST);
    let mut forms: Vec<_> = plain.flat_map(escaped).collect();
    forms.dedup();
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_stripped_with_or_without_its_scheme_and_when_escaped() {
        let mut redactor = Redactor::default();
        redactor.add("Bearer a/b+c=1");
        let echoed = br#"Bearer a/b+c=1, a/b+c=1, ?t=a%2Fb%2Bc%3D1, "a\/b+c=1""#;
        assert_eq!(redactor.bytes(echoed.to_vec()), br#"[redacted], [redacted], ?t=[redacted], "[redacted]""#);
    }

    #[test]
    fn a_result_loses_a_credential_and_keeps_what_could_be_there_by_chance() {
        let mut redactor = Redactor::default();
        let settings =
            [("TOKEN", "sk-12345"), ("PIN_KEY", "87654321"), ("PASSWORD", "postgres"), ("MAX_TOKENS", "1000")];
        settings.into_iter().for_each(|(name, value)| redactor.add_setting(name, value));
        redactor.add_setting("Authorization", &format!("Basic {}", BASE64_STANDARD.encode("ann:open-s3same")));
        let mut result = serde_json::json!({"sk-12345": ["a sk-12345", 87654321, "ann:open-s3same", "postgres", 1000]});
        redactor.result(&mut result);
        assert_eq!(result, serde_json::json!({MARK: ["a [redacted]", MARK, "ann:[redacted]", "postgres", 1000]}));
        redactor.add_setting("PRIMARY_KEY", "customer_id");
        let mut row = serde_json::json!({"customer_id": 1876543210});
        redactor.result(&mut row);
        assert_eq!(row, serde_json::json!({"customer_id": 1876543210}));
        assert_eq!(redactor.text("postgres is over 1000"), "[redacted] is over 1000");
    }

    #[test]
    fn an_earlier_copy_knows_each_later_value_of_a_rotating_secret() {
        let (token, mut redactor) = (RotatingSecret::default(), Redactor::default());
        redactor.follow(token.clone());
        let copy = redactor.clone();
        token.set("first");
        (0..2 * RotatingSecret::REMEMBERED).for_each(|_| token.set("second"));
        assert_eq!(copy.text("first, second, third"), "[redacted], [redacted], third");
    }
}
