//! Who is calling.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Conversation, Failure, FailureKind, Patterns, Result, abridge};

/// An authenticated caller, or an anonymous one, with its rights.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Its name in the config; none if it is anonymous.
    pub name: Option<String>,
    /// The roles that it has.
    pub roles: Vec<String>,
    /// The id that it claims, as [`Caller::claim`] has allowed it.
    pub agent_id: Option<AgentId>,
    /// The ids that it may claim.
    pub claims: Claims,
    /// What it may call, and what the model may call for it.
    pub tools: Patterns,
    /// The agents that it may use.
    pub agents: Patterns,
    /// The tools whose held calls it may decide.
    pub approve: Patterns,
    /// Whether it is an operator.
    pub admin: bool,
    /// Whether it came with no key, straight from this machine, to a gateway that has no callers.
    pub on_loopback: bool,
    /// Those of its roles that its token gave.
    pub token_roles: Vec<String>,
    /// What else its token says.
    pub sign_in: Option<Arc<SignIn>>,
    /// Whether it is the gateway itself, as it lists an upstream's tools or probes it.
    pub is_lister: bool,
    /// Its own credentials for upstreams.
    pub secrets: CallerSecrets,
    /// How much it may use.
    pub quotas: Quotas,
    /// The revision of the [`Directory`] that its rights are from; none if they are from no config.
    pub revision: Option<u64>,
}

/// How a person has signed in, as their token has it. This form is stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SignIn {
    /// A digest of the client and the scope that the token was given for.
    pub grant: String,
    /// Their address or name, for other people to read.
    pub display_name: Option<String>,
}

/// The agent ids that a caller may claim, beside its own name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claims {
    /// Patterns of those ids.
    pub allowed: Patterns,
    /// In lower case, patterns of the ids that are someone else's. Only one that `allowed` spells out may be claimed.
    pub reserved: Patterns,
}

/// A caller's credentials, by name. Its `Debug` shows only the names.
#[derive(Clone, Default)]
pub struct CallerSecrets(Option<Arc<BTreeMap<String, String>>>);

/// How much a caller may use. What is not set has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quotas {
    /// HTTP requests, at all replicas together.
    pub requests_per_minute: Option<u32>,
    /// Tasks that neither wait for a person nor have ended; and apart from those, plain calls on each replica.
    pub concurrent_tasks: Option<u32>,
    /// Models' tokens, in a UTC day.
    pub tokens_per_day: Option<u64>,
}

/// Who a caller is, without its rights. A task stores this, and gets the rights anew each time that it wakes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// [`Caller::name`]
    pub name: Option<String>,
    /// [`Caller::agent_id`]
    pub agent_id: Option<String>,
    /// [`Caller::token_roles`]
    pub token_roles: Vec<String>,
    /// [`Caller::on_loopback`]
    pub on_loopback: bool,
    /// [`Caller::sign_in`]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<Arc<SignIn>>,
}

/// The callers that the config knows.
pub trait Directory: Send + Sync {
    /// The caller's rights as they are now. It fails if there is no longer such a caller.
    fn current(&self, identity: &Identity) -> Result<Caller>;

    /// The same for a caller whose work is under way. Gives none if the config has not changed since it came in.
    fn renew(&self, caller: &Caller) -> Result<Option<Caller>>;
}

impl CallerSecrets {
    /// One secret.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.as_ref()?.get(name).map(String::as_str)
    }

    /// Every secret.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|all| all.values()).map(String::as_str)
    }
}

impl FromIterator<(String, String)> for CallerSecrets {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(secrets: I) -> Self {
        Self(Some(Arc::new(secrets.into_iter().collect())))
    }
}

impl fmt::Debug for CallerSecrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().flat_map(|all| all.keys())).finish()
    }
}

impl Caller {
    /// The name of [`Caller::local`].
    pub const LOCAL: &str = "local";

    /// A peer that sent no key.
    pub fn anonymous() -> Self {
        Self {
            name: None,
            roles: Vec::new(),
            agent_id: None,
            claims: Claims { allowed: Patterns::all(), reserved: Patterns::default() },
            tools: Patterns::all(),
            agents: Patterns::all(),
            approve: Patterns::default(),
            admin: false,
            on_loopback: false,
            token_roles: Vec::new(),
            sign_in: None,
            is_lister: false,
            secrets: CallerSecrets::default(),
            quotas: Quotas::default(),
            revision: None,
        }
    }

    /// The operator, at the command line, with the operator's key, or in a program that embeds the gateway.
    pub fn local() -> Self {
        Self { name: Some(Self::LOCAL.into()), admin: true, ..Self::anonymous() }
    }

    /// Its name, or `anonymous`. Tasks and contexts belong to this.
    pub fn id(&self) -> &str {
        self.name.as_deref().unwrap_or("anonymous")
    }

    /// Whether it is [the operator](Caller::local).
    pub fn is_local(&self) -> bool {
        self.id() == Self::LOCAL
    }

    /// The one person that it is, if it is one. A caller [on loopback](Caller::on_loopback) is this machine's user.
    pub fn person(&self) -> Option<&str> {
        self.name.as_deref().or(self.on_loopback.then_some(Self::LOCAL))
    }

    /// Who it is, for an approver to read. Its name is always part of that, since a token may say anything.
    pub fn in_words(&self) -> String {
        let display_name = self.sign_in.as_ref().and_then(|sign_in| sign_in.display_name.as_ref());
        let who = display_name.map_or_else(|| self.id().into(), |shown| format!("{shown} ({})", self.id()));
        self.agent_id.iter().fold(who, |who, claimed| format!("{who}, as {claimed}"))
    }

    /// Fails unless it may use this agent.
    pub fn require_agent(&self, id: &str) -> Result<()> {
        if self.agents.matches(id) {
            return Ok(());
        }
        Err(FailureKind::Denied
            .because(format!("caller {} may not use the agent {id}; its `agents` leave it out", self.id())))
    }

    /// Takes on an agent id, unless that would pass it off as someone else.
    pub fn claim(&mut self, id: &str) -> Result<()> {
        let (claimed, Claims { allowed, reserved }) = (id.parse()?, &self.claims);
        let is_free = allowed.matches(id) && !reserved.matches(&id.to_lowercase());
        if !is_free && !allowed.spells_out(id) && self.name.as_deref() != Some(id) {
            let fix = if self.name.is_some() {
                "leave it out, or add it to the caller's `agent_ids`"
            } else {
                "send its key"
            };
            return Err(
                FailureKind::Denied.because(format!("caller {} may not claim the agent id {id}; {fix}", self.id()))
            );
        }
        self.agent_id = Some(claimed);
        Ok(())
    }

    /// The caller with no right that it lacked `before`. It keeps the role names that it had, since rules go by those.
    #[must_use]
    pub fn no_wider_than(self, before: Self) -> Self {
        fn lower<T: Ord>(now: Option<T>, before: Option<T>) -> Option<T> {
            now.into_iter().chain(before).min()
        }
        Self {
            roles: before.roles,
            claims: Claims { allowed: self.claims.allowed.intersection(before.claims.allowed), ..before.claims },
            tools: self.tools.intersection(before.tools),
            agents: self.agents.intersection(before.agents),
            approve: self.approve.intersection(before.approve),
            admin: self.admin && before.admin,
            quotas: Quotas {
                requests_per_minute: lower(self.quotas.requests_per_minute, before.quotas.requests_per_minute),
                concurrent_tasks: lower(self.quotas.concurrent_tasks, before.quotas.concurrent_tasks),
                tokens_per_day: lower(self.quotas.tokens_per_day, before.quotas.tokens_per_day),
            },
            ..self
        }
    }

    /// Who it is, without its rights.
    pub fn identity(&self) -> Identity {
        Identity {
            name: self.name.clone(),
            agent_id: self.agent_id.as_ref().map(ToString::to_string),
            token_roles: self.token_roles.clone(),
            on_loopback: self.on_loopback,
            sign_in: self.sign_in.clone(),
        }
    }

    /// What to key per-caller data by.
    ///
    /// Anonymous callers are not one person, so each conversation is a caller of its own. Outside a stored one, a
    /// caller [on loopback](Caller::on_loopback) shares the command line's data.
    pub fn data_key(&self, conversation: &Conversation) -> String {
        match (&self.name, conversation) {
            (Some(name), _) => name.clone(),
            (None, Conversation::Transient(_)) if self.on_loopback => Self::LOCAL.into(),
            (None, Conversation::Stored(id) | Conversation::Transient(id)) => format!("anonymous:{id}"),
        }
    }
}

/// The id that a peer claims. It gives no rights here, but upstreams key their data by it.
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
