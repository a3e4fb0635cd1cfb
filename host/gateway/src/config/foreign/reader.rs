//! Reads a foreign JSON file, and remembers what was read, so that every other key can be named in a warning.

use std::{cell::RefCell, collections::HashSet, rc::Rc};

use sandgate_core::{Failure, FailureKind, Result};
use serde_json::Value;

/// One value in the file. A null, an empty string and a missing key all count as not set.
#[derive(Clone)]
pub(super) struct Reader<'a> {
    value: &'a Value,
    path: String,
    notes: Rc<RefCell<Notes>>,
}

#[derive(Default)]
struct Notes {
    /// Paths that were entered, and paths that were read with all below them.
    entered: HashSet<String>,
    whole: HashSet<String>,
    warnings: Vec<String>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(value: &'a Value) -> Self {
        Self { value, path: String::new(), notes: Rc::default() }
    }

    /// Keys match in any case, as they do for Go's programs.
    fn find(&self, key: &str) -> Option<(&'a String, &'a Value)> {
        let fields = self.value.as_object()?;
        fields.get_key_value(key).or_else(|| fields.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub(super) fn at(&self, key: &str) -> Self {
        let (key, value) = self.find(key).map_or((key, &Value::Null), |(key, value)| (key, value));
        self.child(key, value)
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        let path = if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) };
        self.notes.borrow_mut().entered.insert(path.clone());
        Self { value, path, notes: self.notes.clone() }
    }

    pub(super) fn is_set(&self) -> bool {
        !(self.value.is_null() || *self.value == "")
    }

    pub(super) fn is_object(&self) -> bool {
        self.value.is_object()
    }

    /// The text as it is. A number or a flag counts, since people leave out the quotes.
    pub(super) fn raw_text(&self) -> Result<Option<String>> {
        match self.value {
            Value::Array(_) | Value::Object(_) => Err(self.fault("must be text")),
            _ if !self.is_set() => Ok(None),
            value => Ok(Some(value.as_str().map_or_else(|| value.to_string(), Into::into))),
        }
    }

    /// The text, escaped so that the native form expands nothing in it.
    pub(super) fn text(&self) -> Result<Option<String>> {
        Ok(self.raw_text()?.map(|text| text.replace("${", "$${")))
    }

    pub(super) fn flag(&self) -> Result<Option<bool>> {
        let flag = self.raw_text().ok().map(|text| text.map(|text| text.trim().to_lowercase()));
        match flag.as_ref().map(Option::as_deref) {
            Some(None) => Ok(None),
            Some(Some("true" | "1")) => Ok(Some(true)),
            Some(Some("false" | "0")) => Ok(Some(false)),
            _ => Err(self.fault("must be true or false")),
        }
    }

    /// A number above zero. Zero and less mean "the default" in these formats.
    pub(super) fn positive(&self) -> Result<Option<f64>> {
        let number =
            self.raw_text()?.map(|text| text.trim().parse::<f64>().map_err(|_| self.fault("must be a number")));
        Ok(number.transpose()?.filter(|number| *number > 0.0))
    }

    pub(super) fn entries(&self) -> Result<Vec<(String, Self)>> {
        match self.value {
            Value::Object(fields) => {
                Ok(fields.iter().map(|(key, value)| (key.clone(), self.child(key, value))).collect())
            }
            _ if !self.is_set() || self.value.as_array().is_some_and(Vec::is_empty) => Ok(Vec::new()),
            _ => Err(self.fault("must be an object")),
        }
    }

    pub(super) fn items(&self) -> Result<Vec<Self>> {
        match self.value {
            Value::Array(items) => {
                Ok(items.iter().enumerate().map(|(place, item)| self.child(&place.to_string(), item)).collect())
            }
            _ if !self.is_set() => Ok(Vec::new()),
            _ => Err(self.fault("must be a list")),
        }
    }

    /// A list of texts. An empty one among them is kept.
    pub(super) fn texts(&self, text: impl Fn(&Self) -> Result<Option<String>>) -> Result<Option<Vec<String>>> {
        let texts = self.items()?.iter().map(|item| Ok(text(item)?.unwrap_or_default())).collect::<Result<Vec<_>>>()?;
        Ok(Some(texts).filter(|texts| !texts.is_empty()))
    }

    /// An object of texts, or a list of `Name: value`.
    pub(super) fn pairs(&self, text: impl Fn(&Self) -> Result<Option<String>>) -> Result<Vec<(String, String)>> {
        if !self.value.is_array() {
            return self
                .entries()?
                .into_iter()
                .map(|(name, value)| Ok((name, text(&value)?.unwrap_or_default())))
                .collect();
        }
        let pair = |item: &Self| {
            let line = text(item)?.unwrap_or_default();
            let (name, value) = line.split_once(':').ok_or_else(|| item.fault("must be written \"Name: value\""))?;
            Ok((name.trim().into(), value.trim().into()))
        };
        self.items()?.iter().map(pair).collect()
    }

    /// Passes over it and all below it, without a warning.
    pub(super) fn skip(&self) {
        self.notes.borrow_mut().whole.insert(self.path.clone());
    }

    pub(super) fn warn(&self, reason: &str) {
        self.skip();
        self.notes.borrow_mut().warnings.push(format!("`{}` {reason}", self.path));
    }

    pub(super) fn fault(&self, reason: &str) -> Failure {
        FailureKind::Invalid.because(format!("`{}` {reason}", self.path))
    }

    /// The warnings, with one for each key that nothing read.
    pub(super) fn finish(&self) -> Vec<String> {
        self.warn_of_unread();
        self.notes.take().warnings
    }

    fn warn_of_unread(&self) {
        if self.notes.borrow().whole.contains(&self.path) {
            return;
        }
        let entered = self.notes.borrow().entered.clone();
        for (_, inner) in self.entries().unwrap_or_default() {
            if entered.contains(&inner.path) { inner.warn_of_unread() } else { inner.warn("is not used") }
        }
        self.items().unwrap_or_default().iter().for_each(Self::warn_of_unread);
    }
}
