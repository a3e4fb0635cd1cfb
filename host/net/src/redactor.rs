//! Taking the operator's secrets out of what comes back.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sandgate_core::{Caller, Failure, Template};
use serde_json::Value;

const MARK: &str = "[redacted]";
/// Shorter values turn up in ordinary text.
const SHORTEST: usize = 4;

/// Takes known secrets out of text. It is a second line of defence: a server that re-encodes one gets past it.
#[derive(Clone, Default)]
pub struct Redactor {
    /// The longest first, since one may hold another.
    forms: Vec<String>,
    rotating: Option<RotatingSecret>,
}

impl Redactor {
    /// For those of an upstream's headers or variables whose names say that they are secret.
    pub fn for_settings<'a>(settings: impl Iterator<Item = (&'a str, &'a Template)>) -> Self {
        let is_secret = |name: &str| {
            ["auth", "cookie", "cred", "key", "pass", "_pat", "secret", "tok"]
                .iter()
                .any(|word| name.to_lowercase().contains(word))
        };
        let mut redactor = Self::default();
        settings.filter(|(name, _)| is_secret(name)).for_each(|(_, value)| redactor.add(&value.bare()));
        redactor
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
        self.forms.extend(echoes(secret));
        self.forms.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.forms.dedup();
    }

    /// Adds a secret whose later values this redactor and its copies will know too.
    pub fn follow(&mut self, secret: RotatingSecret) {
        self.rotating = Some(secret);
    }

    /// The text without the secrets.
    pub fn text(&self, text: &str) -> String {
        self.fold(text.into(), |text, secret| text.replace(secret, MARK))
    }

    /// The failure without the secrets.
    pub fn failure(&self, failure: Failure) -> Failure {
        let Failure { kind, message, mut extra } = failure;
        extra.iter_mut().flat_map(|extra| extra.values_mut()).for_each(|detail| self.json(detail));
        Failure { kind, message: self.text(&message), extra }
    }

    /// Takes the secrets out of each text in the value.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            _ => {}
        }
    }

    pub(crate) fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.fold(bytes, |bytes, secret| {
            let (mut clean, mut copied) = (Vec::new(), 0);
            for start in memchr::memmem::find_iter(&bytes, secret) {
                clean.extend([&bytes[copied..start], MARK.as_bytes()].concat());
                copied = start + secret.len();
            }
            if copied == 0 { bytes } else { [&clean, &bytes[copied..]].concat() }
        })
    }

    fn fold<T>(&self, start: T, strip: impl Fn(T, &str) -> T) -> T {
        let recent = self.rotating.as_ref().map(RotatingSecret::recent);
        let rotated = recent.iter().flat_map(|values| values.iter().flatten());
        rotated.chain(&self.forms).map(String::as_str).fold(start, strip)
    }
}

/// A secret that changes while connections are open, such as a token that is refreshed. Its copies share its values.
#[derive(Clone, Default)]
pub struct RotatingSecret(Arc<Mutex<VecDeque<Vec<String>>>>);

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
    fn recent(&self) -> MutexGuard<'_, VecDeque<Vec<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A secret with and without its scheme, each also escaped for a URL and for JSON.
fn echoes(secret: &str) -> Vec<String> {
    let secret = secret.trim();
    let credential = secret.split_once(' ').map(|(_scheme, credential)| credential.trim());
    let escaped = |plain: &str| {
        let json = Value::from(plain).to_string();
        let form = url::form_urlencoded::byte_serialize(plain.as_bytes()).collect();
        let percent = utf8_percent_encode(plain, NON_ALPHANUMERIC).to_string();
        [plain.into(), json[1..json.len() - 1].into(), plain.replace('/', "\\/"), form, percent]
    };
    let plain = [secret].into_iter().chain(credential).filter(|plain| plain.len() >= SHORTEST);
    let mut forms: Vec<String> = plain.flat_map(escaped).collect();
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
    fn an_earlier_copy_knows_each_later_value_of_a_rotating_secret() {
        let (token, mut redactor) = (RotatingSecret::default(), Redactor::default());
        redactor.follow(token.clone());
        let copy = redactor.clone();
        token.set("first");
        (0..2 * RotatingSecret::REMEMBERED).for_each(|_| token.set("second"));
        assert_eq!(copy.text("first, second, third"), "[redacted], [redacted], third");
    }
}
