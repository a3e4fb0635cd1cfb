//! A plugin's `kv`. A write commits with its step, so it happens exactly once, and with its conversation's labels.

use sandgate_core::{Blob, Caller, FailureKind, HostReply, KvRequest, LabelSet, Result, StepKind, Write, find_word};

use super::{Scope, labels::LabelledCall};
use crate::journal::Durability;

const QUOTA: usize = 64 << 20;
const MAX_VALUE: usize = 1 << 20;
const MAX_KEY: usize = 1 << 10;

/// `owner` is whose data it is, or why the plugin may have none. `call` is that of a skill.
pub(super) async fn serve(
    scope: &Scope,
    owner: Result<&str>,
    call: Option<&LabelledCall>,
    request: &KvRequest,
) -> Result<HostReply> {
    let (store, step) = (&*scope.services().store, scope.cursor.begin(StepKind::Host, request.function(), request));
    let owner = owner.and_then(|owner| match request {
        KvRequest::Set { key, value } | KvRequest::Swap { key, value, .. }
            if key.len() > MAX_KEY || value.0.len() > MAX_VALUE =>
        {
            Err(FailureKind::OverLimit.because("in kv, a key may have 1 KiB and a value 1 MiB"))
        }
        _ => Ok(owner),
    });
    let owner = match owner {
        Ok(owner) => owner,
        Err(refusal) => return scope.cursor.record(step, Durability::Pure, async { Err(refusal) }).await,
    };
    let read = async |reply, labels: LabelSet| match call {
        Some(call) if !labels.is_empty() => call.read_stored(scope, labels).await.map(|()| reply),
        _ => Ok(reply),
    };
    let (key, value, expected) = match request {
        KvRequest::Get { key } => {
            let reading = || async {
                let (value, labels) = store.value(owner, key).await?;
                read(HostReply::Bytes(value.map(Blob)), labels).await
            };
            return scope.cursor.read(step, reading).await;
        }
        KvRequest::Keys { prefix, after, limit } => {
            let reading = || async {
                let (keys, labels) = store.keys(owner, prefix, after.as_deref(), *limit).await?;
                read(HostReply::Keys(keys), labels).await
            };
            return scope.cursor.read(step, reading).await;
        }
        KvRequest::Set { key, value } => (key, Some(&value.0[..]), None),
        KvRequest::Swap { key, expected, value } => {
            (key, Some(&value.0[..]), Some(expected.as_ref().map(|old| &old.0[..])))
        }
        KvRequest::Remove { key } => (key, None, None),
    };
    let labels = match call.and(value) {
        Some(_) => scope.labels_to_store().await?.set(),
        None => scope.labels().set(),
    };
    let reply = |written| if expected.is_some() { HostReply::Flag(written) } else { HostReply::Done };
    // A plugin keys what is one caller's by that caller's scope. An anonymous caller's is `anonymous:…`.
    let own = scope.caller().data_key(&scope.principal.conversation);
    let caller =
        find_word(key, &own).next().map(|_| if own == Caller::LOCAL { Caller::LOCAL } else { scope.caller().id() });
    scope
        .cursor
        .write(step, store, Write::Value { owner, caller, key, value, expected, quota: QUOTA, labels }, reply)
        .await
}
