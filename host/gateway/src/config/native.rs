//! `sandgate.toml`, and its errors in words.

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Environment, text::line_of};

/// What is wrong with a TOML file.
pub(crate) struct Fault {
    pub(crate) line: Option<usize>,
    pub(crate) reason: String,
}

/// A key that is at fault, by its whole path.
pub(super) enum Slip<'a> {
    UnknownKey(&'a str),
    WrongValue(&'a str),
}

type Advice = fn(Slip<'_>) -> Option<String>;

/// How alike two names must be, from 0 to 1, for one to be taken as a misspelling of the other.
const ALIKE: f64 = 0.8;

/// Parses TOML. With an environment, variables in its strings are expanded first.
pub(crate) fn parse<T: DeserializeOwned>(text: &str, environment: Option<&Environment>) -> Result<T, Fault> {
    parse_with(|_| None, text, environment)
}

/// The same, for a kind of file whose common slips are known.
pub(super) fn parse_with<T: DeserializeOwned>(
    advice: Advice,
    text: &str,
    environment: Option<&Environment>,
) -> Result<T, Fault> {
    let line = |error: &toml::de::Error| error.span().map(|span| line_of(text, span.start));
    let mut table = DeTable::parse(text).map_err(|error| Fault { line: line(&error), reason: syntax(text, &error) })?;
    if let Some(environment) = environment {
        table.get_mut().iter_mut().try_for_each(|(key, value)| expand(key.get_ref(), value, text, environment))?;
    }
    serde_path_to_error::deserialize(toml::de::Deserializer::from(table)).map_err(|error| Fault {
        line: line(error.inner()),
        reason: meaning(&error.path().to_string(), error.inner().message(), advice),
    })
}

fn expand(key: &str, value: &mut Spanned<DeValue<'_>>, text: &str, environment: &Environment) -> Result<(), Fault> {
    let start = value.span().start;
    match value.get_mut() {
        DeValue::String(string) => {
            let expanded = environment.expand(string);
            *string = expanded
                .map_err(|reason| Fault { line: Some(line_of(text, start)), reason: format!("{key}: {reason}") })?
                .into();
            Ok(())
        }
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| expand(key, item, text, environment)),
        DeValue::Table(table) => table
            .iter_mut()
            .try_for_each(|(inner, value)| expand(&format!("{key}.{}", inner.get_ref()), value, text, environment)),
        _ => Ok(()),
    }
}

/// The line itself is never quoted, since it may hold a secret.
fn syntax(text: &str, error: &toml::de::Error) -> String {
    let line = error.span().and_then(|span| text.lines().nth(line_of(text, span.start) - 1)).unwrap_or_default();
    let hint = match () {
        () if line.contains(['“', '”', '‘', '’']) => "; use straight quotes",
        () if line.contains('\u{a0}') => "; the line has a no-break space",
        () if line.contains('\\') => "; put a path with backslashes in 'single quotes'",
        () => "",
    };
    format!("this is not valid TOML: {}{hint}", error.message().replace('\n', "; "))
}

fn meaning(path: &str, message: &str, advice: Advice) -> String {
    let path = path.trim_start_matches('.');
    let mut quoted = message.split('`').skip(1).step_by(2);
    if let Some(unknown) = message.starts_with("unknown field").then(|| quoted.next()).flatten() {
        let key = if path.ends_with(unknown) { path.into() } else { format!("{path}.{unknown}") };
        let key = key.trim_start_matches('.');
        let fix = advice(Slip::UnknownKey(key)).unwrap_or_else(|| instead_of(unknown, &quoted.collect::<Vec<_>>()));
        return format!("unknown key `{key}`; {fix}");
    }
    // Serde quotes a string that it did not expect.
    let message: String =
        match message.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected ")) {
            Some((_, expected)) => format!("expected {expected}, not text"),
            None => message.into(),
        };
    let words = [
        ("a sequence", "a list"),
        ("a map", "a table"),
        ("u16", "a whole number up to 65535"),
        ("u32", "a whole number"),
        ("usize", "a whole number"),
        ("f64", "a number"),
    ];
    let message = words.iter().fold(message, |message, (serde, ours)| {
        message.replace(&format!("expected {serde}"), &format!("expected {ours}"))
    });
    let fix = advice(Slip::WrongValue(path)).map(|fix| format!("; {fix}")).unwrap_or_default();
    if path.is_empty() { message } else { format!("{path}: {message}{fix}") }
}

fn instead_of(unknown: &str, valid: &[&str]) -> String {
    match misspelt(unknown, valid.iter().copied()) {
        Some(nearest) => format!("the nearest valid key is `{nearest}`"),
        None => format!("the valid keys there are {}", valid.join(", ")),
    }
}

/// The nearest, if it is near.
pub(crate) fn misspelt<'a>(written: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    nearest(written, valid).filter(|nearest| likeness(written, nearest) >= ALIKE)
}

pub(crate) fn nearest<'a>(written: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    valid.max_by(|a, b| likeness(written, a).total_cmp(&likeness(written, b)))
}

fn likeness(written: &str, valid: &str) -> f64 {
    strsim::jaro_winkler(&written.to_lowercase(), valid)
}
