//! Operator's text that depends on who is calling.

use crate::{AgentId, Caller, FailureKind, Result};

const CLIENT_AGENT_ID: &str = "{CLIENT_AGENT_ID}";
const SECRET: &str = "{caller.secrets.";

/// Text that may hold `{CLIENT_AGENT_ID}` and `{caller.secrets.NAME}`. It may also hold a secret, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Template(String);

impl Template {
    /// Wraps the operator's text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The names of the caller's secrets that it takes.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0.split(SECRET).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
    }

    /// The text for this caller, who must have each secret that it takes.
    pub fn fill(&self, caller: &Caller) -> Result<String> {
        let labelled = |text: &str| text.replace(CLIENT_AGENT_ID, Self::label(caller));
        let mut pieces = self.0.split(SECRET);
        let mut text = labelled(pieces.next().unwrap_or_default());
        for piece in pieces {
            let Some((name, rest)) = piece.split_once('}') else {
                text = text + SECRET + &labelled(piece);
                continue;
            };
            let Some(secret) = caller.secrets.get(name) else {
                let reason = format!("caller {} has no credentials for it (`secrets.{name}`)", caller.id());
                return Err(FailureKind::Denied.because(reason));
            };
            text = text + secret + &labelled(rest);
        }
        Ok(text)
    }

    /// The text with nothing for what depends on the caller.
    pub fn bare(&self) -> String {
        let blank = |text: String, name| text.replace(&format!("{SECRET}{name}}}"), "");
        self.secrets().fold(self.0.replace(CLIENT_AGENT_ID, ""), blank)
    }

    /// The text, if it is the same for every caller.
    pub fn fixed(&self) -> Option<&str> {
        (!self.takes_label() && self.secrets().next().is_none()).then_some(&self.0)
    }

    /// What `{CLIENT_AGENT_ID}` stands for: the id that the caller claims, else its name, else nothing.
    pub fn label(caller: &Caller) -> &str {
        caller.agent_id.as_ref().map(AgentId::as_str).or(caller.name.as_deref()).unwrap_or_default()
    }

    pub(crate) fn takes_label(&self) -> bool {
        self.0.contains(CLIENT_AGENT_ID)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_filled_once_and_only_for_a_caller_that_has_it() {
        let template = Template::new("{CLIENT_AGENT_ID} {caller.secrets.a}!");
        let secrets = [("a".to_owned(), "{CLIENT_AGENT_ID}".to_owned())].into_iter().collect();
        assert_eq!(template.fill(&Caller { secrets, ..Caller::local() }).unwrap(), "local {CLIENT_AGENT_ID}!");
        assert_eq!(template.fill(&Caller::local()).unwrap_err().kind, FailureKind::Denied);
        assert_eq!(template.bare(), " !");
    }
}
