//! Who is calling.

use std::{fmt, str::FromStr};

use crate::{Failure, FailureKind, Patterns, Result, abridge};

/// An authenticated caller, or an anonymous one, with its rights.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Its name in the config; none if it is anonymous.
    pub name: Option<String>,
    /// The roles that it has.
    pub roles: Vec<String>,
    /// The id that it claims.
    pub agent_id: Option<AgentId>,
    /// What it may call, and what the model may call for it.
    pub tools: Patterns,
    /// The tools whose held calls it may decide.
    pub approve: Patterns,
    /// Whether it is an operator.
    pub admin: bool,
}

impl Caller {
    const LOCAL: &str = "local";

    /// A peer that sent no key.
    pub fn anonymous() -> Self {
        Self {
            name: None,
            roles: Vec::new(),
            agent_id: None,
            tools: Patterns::all(),
            approve: Patterns::default(),
            admin: false,
        }
    }

    /// The operator, at the command line or in a program that embeds the gateway.
    pub fn local() -> Self {
        Self { name: Some(Self::LOCAL.into()), admin: true, ..Self::anonymous() }
    }

    /// Its name, or `anonymous`. Tasks and contexts belong to this.
    pub fn id(&self) -> &str {
        self.name.as_deref().unwrap_or("anonymous")
    }

    /// What to key per-caller data by.
    ///
    /// Anonymous callers are not one person, so each context is a caller of its own. With no context, an anonymous
    /// operator shares the command line's data, and anyone else starts afresh.
    pub fn scope(&self, context_id: Option<&str>) -> String {
        match (&self.name, context_id) {
            (Some(name), _) => name.clone(),
            (None, Some(context_id)) => format!("anonymous:{context_id}"),
            (None, None) if self.admin => Self::LOCAL.into(),
            (None, None) => format!("anonymous:{}", crate::new_id()),
        }
    }
}

/// The id that a peer claims. It is a label and never authorizes.
///
/// It is safe in a header, a path and a command's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AgentId(String);

impl AgentId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AgentId {
    type Err = Failure;

    fn from_str(id: &str) -> Result<Self> {
        let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if id.len() <= 128
            && id.starts_with(word)
            && id.chars().all(|c| word(c) || "-.@:".contains(c))
            && !id.contains("..")
        {
            return Ok(Self(id.into()));
        }
        Err(FailureKind::Invalid.because(format!(
            "the agent id {:?} is unsafe; use up to 128 letters, digits and _ - . @ :, starting with a letter or digit",
            abridge(id, 40)
        )))
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_id_cannot_be_a_flag_a_path_or_a_header() {
        for id in ["", "--help", "..", "a/b", "a..b", "a b", "a\r\nX: y", "$(x)", "é", &"a".repeat(129)] {
            assert!(id.parse::<AgentId>().is_err(), "{id:?}");
        }
        assert_eq!("bob@example.com".parse::<AgentId>().unwrap().as_str(), "bob@example.com");
    }
}
