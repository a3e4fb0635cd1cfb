//! Waiting for a person to connect their own account, and then making the request that needed it.

use sandgate_core::{Asked, Cause, Effect, StepKind};

use super::{Access, Scope};
use crate::journal::{Cursor, Durability, Flow, Stop};

/// How often one request waits. A service may refuse each token that it has just given.
const ROUNDS: usize = 3;

impl Scope {
    /// Sends the request as this scope's step. If that did nothing for lack of consent, the wait and the next try are
    /// steps beside it, so a replay finds each as it was.
    pub(super) async fn with_consent<R: Clone, T, F: Future<Output = Flow<T>>>(
        &self,
        request: R,
        send: impl Fn(Cursor, R) -> F,
    ) -> Flow<T> {
        let mut cursor = self.cursor.clone();
        for round in (1..=ROUNDS).take_while(|_| self.generation().has_accounts()) {
            let sent = send(cursor, request.clone()).await;
            let Err(Stop::Failed(failure)) = &sent else { return sent };
            let (Some(Cause::NoConsent(consent)), Effect::No) = (failure.cause(), failure.effect()) else {
                return sent;
            };
            let waiting = self.at(self.cursor.beside(&format!("consent-{round}")));
            Box::pin(waiting.wait(Asked::Consent(consent.clone()), None)).await?;
            cursor = self.cursor.beside(&format!("again-{round}"));
        }
        send(cursor, request).await
    }
}

/// The first person to call an upstream cannot have seen its tools, if those are listed only for someone with an
/// account. So they connect theirs before the tool is looked for.
pub(crate) async fn connect_to_list(scope: &Scope, access: &Access<'_>, name: &str) -> Flow<()> {
    let generation = scope.generation();
    let Some((source, _)) = generation.trouble_of(name).filter(|_| generation.catalog().by_name(name).is_none()) else {
        return Ok(());
    };
    let may_call = access.includes(scope.caller(), &name.to_owned().into());
    let Some(tokens) = source.as_upstream().and_then(|upstream| upstream.personal_tokens.as_ref()) else {
        return Ok(());
    };
    if !source.current().tried {
        source.try_for_call(tokio::time::Instant::now()).await;
    }
    if !may_call || !source.lacks_lister() {
        return Ok(());
    }
    let look = |cursor: Cursor, ()| async move {
        let looking = async { tokens.token(scope.caller()).await.map(drop) };
        Ok(cursor.record(cursor.begin(StepKind::Store, "read account", &()), Durability::Pure, looking).await?)
    };
    scope.named("account").with_consent((), look).await?;
    generation.list_with_new_account().await;
    Ok(())
}
