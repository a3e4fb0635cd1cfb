//! Roles and callers that are misspelt, so that a limit or a rule would miss the caller that it is meant for.

use sandgate_core::{Patterns, Result};

use super::{patterns::may_start_with, rules};
use crate::{
    Config,
    callers::{ANONYMOUS, BY_TOKEN, OWN_NAMES},
    config::native::misspelt,
};

pub(super) fn check(config: &Config) -> Result<()> {
    callers_roles_exist(config)?;
    agents_exist(config)?;
    guards_fit_someone(config)
}

fn agents_exist(config: &Config) -> Result<()> {
    let settings = &config.settings;
    let ids: Vec<_> = [settings.main_id()].into_iter().chain(settings.agents.keys().map(String::as_str)).collect();
    let of_callers = settings.callers.iter().map(|(name, own)| (format!("callers.{name}"), &own.agents));
    let of_roles = settings.roles.iter().map(|(name, own)| (format!("roles.{name}"), &own.agents));
    for (table, patterns) in of_callers.chain(of_roles) {
        let fits_none = |pattern: &&String| !ids.iter().any(|id| Patterns::new([pattern]).matches(id));
        if let Some(pattern) = patterns.iter().flatten().find(fits_none) {
            let reason = format!("{pattern:?} fits no agent; they are {}", ids.join(", "));
            return Err(config.fault(format_args!("{table}.agents"), reason));
        }
    }
    Ok(())
}

/// A role needs no table if a rule goes by it, or if the config names no role at all and leaves them to plugins.
fn callers_roles_exist(config: &Config) -> Result<()> {
    let settings = &config.settings;
    let in_rules = rules::configs(settings)
        .flat_map(|(_, config)| rules::rules(config))
        .flat_map(|rule| rules::patterns(&rule["roles"]));
    let known: Vec<_> = settings.roles.keys().map(String::as_str).chain(in_rules).collect();
    let any_known = Patterns::new(&known);
    for (name, caller) in &settings.callers {
        if let Some(role) = caller.roles.iter().find(|role| !known.is_empty() && !any_known.matches(role)) {
            let nearest =
                misspelt(role, known.iter().copied()).map(|nearest| format!("the nearest is {nearest:?}; or "));
            let reason = format!("there is no role {role:?}; {}add [roles.{role}]", nearest.unwrap_or_default());
            return Err(config.fault(format_args!("callers.{name}.roles"), reason));
        }
    }
    Ok(())
}

/// A token may bring any role, and any name after `jwt:`.
fn guards_fit_someone(config: &Config) -> Result<()> {
    let settings = &config.settings;
    let fits_caller = |pattern: &str| {
        let (own, mut names) = (Patterns::new([pattern]), settings.callers.keys().map(String::as_str).chain(OWN_NAMES));
        names.any(|name| own.matches(name)) || (settings.jwt.is_some() && may_start_with(pattern, BY_TOKEN))
    };
    let fits_role = |pattern: &str| {
        let held = settings.callers.values().flat_map(|caller| &caller.roles);
        let own = Patterns::new([pattern]);
        settings.jwt.is_some() || settings.roles.keys().chain(held).any(|role| own.matches(role))
    };
    for (policy, own) in rules::configs(settings) {
        for rule in rules::rules(own).filter(|rule| rule["action"] != "allow") {
            let fault = |reason: String| Err(config.fault(format_args!("policy {policy}"), reason));
            if let Some(pattern) = rules::patterns(&rule["callers"]).find(|pattern| !fits_caller(pattern)) {
                return fault(format!(
                    "{pattern:?} fits no caller, so its rule would stop nobody; name one of [callers] or {ANONYMOUS:?}"
                ));
            }
            if let Some(pattern) = rules::patterns(&rule["roles"]).find(|pattern| !fits_role(pattern)) {
                return fault(format!("{pattern:?} fits no role, so its rule would stop nobody; name one of [roles]"));
            }
        }
    }
    Ok(())
}
