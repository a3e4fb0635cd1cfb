//! The labels that outlast a conversation: who may see them, and who may clear them.

use sandgate_core::{Caller, FailureKind, Holder, Labels, Result, abridge};

use crate::{AUDIT, Runtime};

impl Runtime {
    /// The callers and the memories that have labels. Whoever is no admin sees only their own.
    pub async fn shared_labels(&self, caller: &Caller) -> Result<Vec<(Holder, Labels)>> {
        if caller.admin {
            return self.store().shared_labels().await;
        }
        let anonymous = || FailureKind::Denied.because("an anonymous caller may not list labels; send a key");
        let own = Holder::Caller(caller.name.clone().ok_or_else(anonymous)?);
        let labels = self.store().labels(std::slice::from_ref(&own)).await?;
        Ok(Vec::from_iter((labels != Labels::default()).then_some((own, labels))))
    }

    /// Clears a caller's labels. A fooled model may have that caller's key, so this takes the right to decide all its calls.
    pub async fn clear_caller(&self, by: &Caller, name: &str) -> Result<()> {
        let is_own = by.name.as_deref() == Some(name) && !by.is_local();
        if !is_own {
            require_admin(by)?;
        } else if !self.generation().approvals.allow_self {
            let reason =
                "a caller may not clear its own labels; use an admin's key, or set `approvals.allow_self = true`";
            return Err(FailureKind::Denied.because(reason));
        } else if !by.approve.spells_out("*") {
            require_admin(by)?;
        }
        self.clear(&Holder::Caller(name.into())).await?;
        tracing::info!(target: AUDIT, caller = name, approver = by.id(), "clear");
        Ok(())
    }

    /// Clears a memory's labels, for all who share it.
    pub async fn clear_memory(&self, by: &Caller, name: &str) -> Result<()> {
        require_admin(by)?;
        let mut own = self.store().shared_labels().await?;
        own.retain(|(holder, _)| matches!(holder, Holder::Memory { source, .. } if source == name));
        if own.is_empty() && self.generation().agents().all(|agent| agent.memory.as_deref() != Some(name)) {
            return Err(FailureKind::NotFound.because(format!("no agent has the memory {:?}", abridge(name, 100))));
        }
        for (holder, _) in own {
            self.clear(&holder).await?;
        }
        tracing::info!(target: AUDIT, memory = name, approver = by.id(), "clear");
        Ok(())
    }

    async fn clear(&self, holder: &Holder) -> Result<()> {
        self.store().clear_labels(holder).await?;
        self.runner.services.stored_lately.forget(holder);
        Ok(())
    }
}

fn require_admin(caller: &Caller) -> Result<()> {
    let reason =
        || format!("caller {} may not clear those labels; that takes `admin` or the operator's key", caller.id());
    if caller.admin { Ok(()) } else { Err(FailureKind::Denied.because(reason())) }
}
