//! Variables: the process's, and behind them those of a `.env` file.

use std::{collections::BTreeMap, path::Path};

use sandgate_core::{FailureKind, Result};

use super::text;

#[derive(Clone, Default)]
pub(crate) struct Environment {
    file: BTreeMap<String, String>,
    /// Whether a reference to an unset variable stays as it is written.
    lenient: bool,
}

impl Environment {
    pub(super) fn of(directory: &Path) -> Result<Self> {
        let path = directory.join(".env");
        // A Python virtual environment often has this name too.
        if !path.is_file() {
            return Ok(Self::default());
        }
        Ok(Self { file: Self::variables_in(&path)?, lenient: false })
    }

    pub(crate) fn variables_in(path: &Path) -> Result<BTreeMap<String, String>> {
        let read = text::read(path).and_then(|text| Self::with_file(&text));
        Ok(read.map_err(|failure| failure.about(path.display()))?.file)
    }

    /// Reads the forms that Docker Compose and python-dotenv share.
    pub(super) fn with_file(text: &str) -> Result<Self> {
        let mut environment = Self::default();
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let line = line.trim_start();
            let Some((name, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) else { continue };
            let (name, spaced) = (name.trim_start_matches("export ").trim(), value);
            let mut value = spaced.trim_start().to_owned();
            let value = match value.chars().next().filter(|first| matches!(first, '"' | '\'')) {
                None => {
                    environment.interpolated(spaced.replace('\t', " ").split(" #").next().unwrap_or_default().trim())
                }
                Some(quote) => loop {
                    match unquote(&value[1..], quote) {
                        Some(inner) if quote == '"' => break environment.interpolated(&inner),
                        Some(inner) => break inner,
                        None => {
                            let open = || {
                                FailureKind::Invalid
                                    .because(format!("line {number}: the quote after {name}= is not closed"))
                            };
                            value = value + "\n" + lines.next().ok_or_else(open)?.0;
                        }
                    }
                },
            };
            environment.file.insert(name.into(), value);
        }
        Ok(environment)
    }

    /// In a `.env`, what looks like a reference to an unset variable is more likely part of a password.
    fn interpolated(&self, value: &str) -> String {
        self.expand(value).unwrap_or_else(|_| value.into())
    }

    pub(super) fn lenient(&self) -> Self {
        Self { lenient: true, ..self.clone() }
    }

    /// The same variables, where one that is not set is an error.
    pub(crate) fn strict(&self) -> Self {
        Self { lenient: false, ..self.clone() }
    }

    /// A variable that is set and not empty.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        self.lookup(name).filter(|value| !value.is_empty())
    }

    fn lookup(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().or_else(|| self.file.get(name).cloned())
    }

    /// The name under which a variable is set, whatever its case.
    pub(super) fn spelling(&self, name: &str) -> Option<String> {
        let others =
            std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).chain(self.file.keys().cloned());
        [name.to_owned()]
            .into_iter()
            .chain(others)
            .find(|other| other.eq_ignore_ascii_case(name) && self.get(other).is_some())
    }

    /// Fills `${VAR}` and `${VAR:-default}`. A variable's value is never expanded in turn.
    pub(crate) fn expand(&self, text: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                rest = after;
                continue;
            }
            let end = closing_brace(after)
                .or(after.find('}'))
                .ok_or("a `${` is not closed; write `$${` for a literal one")?;
            let (reference, after) = (&after[..end], &after[end + 1..]);
            if reference.contains("${") {
                return Err("a variable's default cannot be another variable".into());
            }
            let value = match reference.split_once(":-") {
                Some((name, default)) => self.get(name).unwrap_or_else(|| default.into()),
                None if self.lenient => self.lookup(reference).unwrap_or_else(|| format!("${{{reference}}}")),
                None => self
                    .lookup(reference)
                    .ok_or_else(|| format!("the variable {reference} is not set; export it, or put it in .env"))?,
            };
            expanded.extend([before, &value]);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// The place of the first `}` that closes no `{` of the text's own.
pub(super) fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0;
    text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open < 0
    })
}

/// The text up to the closing quote, or none if that is on a later line.
fn unquote(text: &str, quote: char) -> Option<String> {
    let (mut inner, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next()? {
            c if c == quote => return Some(inner),
            '\\' => match chars.next()? {
                'n' if quote == '"' => inner.push('\n'),
                c if c == quote || c == '\\' => inner.push(c),
                c => inner.extend(['\\', c]),
            },
            c => inner.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dotenv_is_read_as_python_reads_it() {
        let text = "# note\nexport T_A = one two # note\nT_B='a # $b'\nT_C=\"x\\\"\ny\" # note\nT_D=p$ss#1\nT_E=${T_A}!\nT_F= # none\n";
        let environment = Environment::with_file(text).unwrap();
        let values = ["T_A", "T_B", "T_C", "T_D", "T_E", "T_F"].map(|name| environment.lookup(name).unwrap());
        assert_eq!(values, ["one two", "a # $b", "x\"\ny", "p$ss#1", "one two!", ""]);
        assert_eq!(environment.expand("${T_F:-d} $${T_A} ${T_B}").unwrap(), "d ${T_A} a # $b");
    }
}
