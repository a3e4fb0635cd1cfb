//! The callers as they are now. They lose a right as soon as the config says so, whatever becomes of the rest of a reload.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use sandgate_core::{Caller, Directory, FailureKind, Identity, Result};
use tokio::sync::watch;

use super::{Callers, Operator};
use crate::Config;

pub(crate) struct Gate {
    callers: ArcSwap<Callers>,
    changes: watch::Sender<()>,
    /// Set once a gateway that has no callers serves.
    pub(crate) operator: OnceLock<Operator>,
}

impl Gate {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let callers = ArcSwap::from_pointee(Callers::new(config, None, None)?);
        Ok(Self { callers, changes: watch::Sender::new(()), operator: OnceLock::new() })
    }

    pub(crate) fn callers(&self) -> Arc<Callers> {
        self.callers.load_full()
    }

    /// The operator's key and sign-ins, which end when the config gets callers.
    pub(crate) fn operator(&self) -> Option<&Operator> {
        self.operator.get().filter(|_| !self.callers.load().uses_keys)
    }

    pub(crate) fn replace(&self, config: &Config) -> Result<()> {
        self.take(config, None)
    }

    /// Takes away what the config no longer gives, and gives nothing new.
    pub(crate) fn narrow(&self, config: &Config) -> Result<()> {
        let callers = self.callers();
        self.take(config, Some(callers.bound.clone().unwrap_or(callers)))
    }

    fn take(&self, config: &Config, bound: Option<Arc<Callers>>) -> Result<()> {
        self.callers.store(Arc::new(Callers::new(config, Some(&self.callers()), bound)?));
        self.changes.send_replace(());
        Ok(())
    }

    /// Wakes at each later change.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}

impl Directory for Gate {
    fn current(&self, identity: &Identity) -> Result<Caller> {
        self.callers.load().current(identity)
    }

    fn renew(&self, caller: &Caller) -> Result<Option<Caller>> {
        let callers = self.callers.load();
        if caller.revision.is_none_or(|revision| revision == callers.revision) {
            return Ok(None);
        }
        if caller.name.is_none() && callers.uses_keys && !callers.allow_anonymous {
            return Err(FailureKind::Denied.because("the config no longer admits anonymous callers"));
        }
        callers.current(&caller.identity()).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(toml: &str) -> Config {
        Config::from_toml(toml, ".").unwrap()
    }

    fn holder(gate: &Gate, key: &str) -> Caller {
        gate.callers().with_key(key).unwrap()
    }

    #[test]
    fn once_a_role_has_tools_only_an_admin_has_more_than_is_listed() {
        let gate = Gate::new(&config(
            r#"roles.intern.tools = ["x__look"]
            callers.ann = { key = "ann", roles = ["intern"] }
            callers.bob = { key = "bob", approve = ["*"] }
            callers.root = { key = "root", admin = true }"#,
        ))
        .unwrap();
        let may = |caller: Caller| ["x__look", "x__drop"].map(|tool| caller.tools.matches(tool));
        assert_eq!(may(holder(&gate, "ann")), [true, false]);
        assert_eq!(may(holder(&gate, "bob")), [false, false]);
        assert_eq!(may(gate.callers().anonymous()), [false, false]);
        assert_eq!(may(holder(&gate, "root")), [true, true]);
    }

    #[test]
    fn nobody_claims_another_callers_id_unless_the_config_spells_it_out() {
        let gate = Gate::new(&config(
            r#"callers.ann.key = "ann"
            callers.bob = { key = "bob", agent_ids = ["user-*", "a*"] }
            callers.desk = { key = "desk", agent_ids = ["ann"] }"#,
        ))
        .unwrap();
        let ids = ["ann", "Ann", "user-1", "guest", "jwt:ann", "local"];
        let allowed = |mut caller: Caller| ids.into_iter().filter(|id| caller.claim(id).is_ok()).collect::<Vec<_>>();
        assert_eq!(allowed(holder(&gate, "ann")), ["ann"]);
        assert_eq!(allowed(holder(&gate, "bob")), ["user-1"]);
        assert_eq!(allowed(holder(&gate, "desk")), ["ann"]);
        assert_eq!(allowed(gate.callers().anonymous()), ["guest"]);
    }

    #[test]
    fn a_caller_with_no_role_has_the_lowest_quota_of_any() {
        let gate = Gate::new(&config(
            r#"roles.intern = { tools = ["*"], tokens_per_day = 10 }
            roles.staff.tokens_per_day = 500
            callers.ann = { key = "ann", roles = ["intern", "staff"] }
            callers.bob.key = "bob""#,
        ))
        .unwrap();
        assert_eq!(["ann", "bob"].map(|key| holder(&gate, key).quotas.tokens_per_day), [Some(500), Some(10)]);
    }

    #[test]
    fn a_config_that_has_not_taken_effect_takes_rights_away_and_gives_none() {
        let gate = Gate::new(&config(
            r#"callers.ann = { key = "ann", tools = ["x__a", "x__b"], roles = ["intern"] }
            callers.bob.key = "bob""#,
        ))
        .unwrap();
        let next = config(
            r#"callers.ann = { key = "ann", tools = ["x__b", "x__c"], admin = true }
            callers.guest.key = "guest"
            allow_anonymous = true"#,
        );
        let tools = || ["x__a", "x__b", "x__c"].map(|tool| holder(&gate, "ann").tools.matches(tool));
        for _ in 0..2 {
            gate.narrow(&next).unwrap();
            let ann = holder(&gate, "ann");
            assert_eq!((tools(), ann.admin, ann.roles), ([false, true, false], false, vec!["intern".to_owned()]));
            assert!(gate.callers().with_key("bob").or(gate.callers().with_key("guest")).is_none());
            assert!(!gate.callers().allow_anonymous);
        }
        gate.replace(&next).unwrap();
        assert_eq!((tools(), holder(&gate, "guest").id()), ([false, true, true], "guest"));
    }

    #[test]
    fn losing_the_last_caller_admits_nobody_new() {
        let gate = Gate::new(&config("callers.ann.key = 'ann'")).unwrap();
        let ann = holder(&gate, "ann");
        assert!(gate.renew(&ann).unwrap().is_none());
        for _ in 0..2 {
            gate.replace(&config("allow_anonymous = true")).unwrap();
            assert!(gate.callers().uses_keys && !gate.callers().allow_anonymous);
        }
        assert_eq!(gate.renew(&ann).unwrap_err().kind, FailureKind::Denied);
    }
}
