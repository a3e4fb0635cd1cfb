//! Who shares a connection to an upstream, and so may hear what is said on it.

use crate::{Caller, Identity, Template};

/// The callers for whom an upstream's settings come out alike. The default is everyone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Audience {
    /// The caller whose secrets the settings take.
    name: Option<String>,
    /// The [label](Template::label) that they take.
    label: Option<String>,
    /// The [grant](crate::SignIn::grant) whose tokens it has.
    grant: Option<String>,
}

impl Audience {
    /// The one that this caller is in, under these settings.
    pub fn of(caller: &Caller, settings: &[&Template]) -> Self {
        let takes_secrets = settings.iter().any(|setting| setting.secrets().next().is_some());
        let takes_label = settings.iter().any(|setting| setting.takes_label());
        Self {
            name: if takes_secrets { caller.name.clone() } else { None },
            label: takes_label.then(|| Template::label(caller).into()),
            grant: None,
        }
    }

    /// The part of it that is this caller alone, for an upstream at which each person has their own account.
    #[must_use]
    pub fn only(self, caller: &Caller) -> Self {
        // No caller has such a name, so nobody hears what is said to the lister.
        let name = if caller.is_lister { "\u{1}lister" } else { caller.person().unwrap_or("\u{1}nobody") };
        Self { name: Some(name.into()), grant: caller.sign_in.as_ref().map(|sign_in| sign_in.grant.clone()), ..self }
    }

    /// A text that no other audience has.
    pub fn key(&self) -> String {
        serde_json::json!([self.name, self.label]).to_string()
    }

    /// The caller, or else the claimed id, that it is for. The shared one is for nobody.
    pub fn owner(&self) -> &str {
        self.name.as_deref().or(self.label.as_deref()).unwrap_or_default()
    }

    /// Whether the caller is in it.
    pub fn includes(&self, caller: &Identity) -> bool {
        let label = caller.agent_id.as_deref().or(caller.name.as_deref()).unwrap_or_default();
        let name = caller.name.as_deref().or(caller.on_loopback.then_some(Caller::LOCAL));
        (self.name.is_none() || self.name.as_deref() == name) && self.label.as_ref().is_none_or(|own| own == label)
    }

    /// Whether its connection has nothing that is one caller's own.
    pub fn is_shared(&self) -> bool {
        self.name.is_none() && self.label.as_ref().is_none_or(String::is_empty)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_audience_is_those_for_whom_the_settings_come_out_alike() {
        let caller = |name: &str, claim: Option<&str>| Caller {
            name: Some(name.into()),
            agent_id: claim.map(|id| id.parse().unwrap()),
            ..Caller::anonymous()
        };
        let callers = [caller("ann", None), caller("ann", Some("guest")), caller("desk", Some("ann"))];
        let members = |setting: &str| {
            let audience = Audience::of(&callers[0], &[&Template::new(setting)]);
            callers.each_ref().map(|caller| audience.includes(&caller.identity()))
        };
        assert_eq!(members("plain"), [true, true, true]);
        assert_eq!(members("{caller.secrets.key}"), [true, true, false]);
        assert_eq!(members("{CLIENT_AGENT_ID}"), [true, false, true]);
        assert_eq!(members("{CLIENT_AGENT_ID} {caller.secrets.key}"), [true, false, false]);
    }
}
