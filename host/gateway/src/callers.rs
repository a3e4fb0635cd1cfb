//! Who a key belongs to.

use sandgate_core::{Caller, Patterns, Result};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Config, config::settings};

/// The configured callers.
pub(crate) struct Callers {
    /// Digests, so that comparing takes the same time whatever a key's length.
    known: Vec<([u8; 32], Caller)>,
}

impl Callers {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let mut known: Vec<([u8; 32], Caller)> = Vec::new();
        for (name, settings) in &config.settings.callers {
            let fault = |reason: String| config.fault(format_args!("callers.{name}"), reason);
            let digest = digest(&settings.key);
            if settings.key.trim().is_empty() {
                return Err(fault("it needs a `key`".into()));
            }
            if let Some((_, other)) = known.iter().find(|(taken, _)| *taken == digest) {
                return Err(fault(format!("it has the same key as {}; give each caller its own", other.id())));
            }
            // The name fills {CLIENT_AGENT_ID}, and keys the caller's data.
            if name.parse::<sandgate_core::AgentId>().is_err()
                || name.contains(':')
                || ["anonymous", "local", "notifications"].contains(&name.as_str())
            {
                return Err(fault("choose another name, of letters, digits and _ - . @".into()));
            }
            known.push((digest, caller(config, name, settings)));
        }
        Ok(Self { known })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub(crate) fn with_key(&self, key: &str) -> Option<Caller> {
        let digest = digest(key);
        self.known.iter().find(|(known, _)| known.ct_eq(&digest).into()).map(|(_, caller)| caller.clone())
    }
}

fn digest(key: &str) -> [u8; 32] {
    Sha256::digest(key.trim()).into()
}

fn caller(config: &Config, name: &str, own: &settings::Caller) -> Caller {
    // A role needs no table if only policies go by it. The warning is for a misspelt one.
    let known = &config.settings.roles;
    let roles: Vec<_> = own.roles.iter().filter_map(|role| known.get(role)).collect();
    for role in own.roles.iter().filter(|role| !known.is_empty() && !known.contains_key(*role)) {
        tracing::warn!("callers.{name}: the role {role:?} has no [roles.{role}], so it sets no rights");
    }
    let bounds: Vec<_> = own.tools.iter().chain(roles.iter().flat_map(|role| &role.tools)).collect();
    Caller {
        name: Some(name.into()),
        roles: own.roles.clone(),
        agent_id: None,
        tools: if bounds.is_empty() { Patterns::all() } else { Patterns::new(bounds.into_iter().flatten()) },
        approve: Patterns::new(own.approve.iter().chain(roles.iter().flat_map(|role| &role.approve))),
        admin: own.admin || roles.iter().any(|role| role.admin),
    }
}
