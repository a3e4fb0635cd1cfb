//! The `conversation` interface, by which a policy sees what came before the call that it judges.

use sandgate_core::{Conversation, ConversationRequest, EarlierCall, FailureKind, Holder, HostReply, Result};

use super::GuestHost;
use crate::{
    pipeline::{Scope, labels::LabelledCall},
    sources::Role,
};

const MAX_SOUGHT: usize = 256;

impl GuestHost {
    pub(super) async fn conversation(&self, scope: &Scope, request: ConversationRequest) -> Result<HostReply> {
        let reach = match (self.role, &scope.frame.judged) {
            (Role::Policy, Some(reach)) => reach,
            (Role::Policy, None) => {
                return Err(FailureKind::Denied.because("a script must import `conversation` by its name"));
            }
            _ => return Err(FailureKind::Denied.because("only a policy may use `conversation`")),
        };
        let (store, holders) = (&scope.services().store, scope.principal.tracker.holders());
        Ok(match request {
            ConversationRequest::Current => HostReply::Conversation { id: id(scope), labels: scope.labels().into() },
            ConversationRequest::CurrentReach => HostReply::Reach((**reach).clone()),
            ConversationRequest::Words => HostReply::Words(scope.with_store(|| store.words(holders)).await?),
            ConversationRequest::Calls if holders.is_empty() => HostReply::Calls(own_calls(scope)),
            ConversationRequest::Calls => HostReply::Calls(scope.with_store(|| store.calls(holders)).await?),
            ConversationRequest::FindUntrusted(texts) => HostReply::Found(find_untrusted(scope, texts).await?),
        })
    }
}

fn id(scope: &Scope) -> String {
    match (scope.principal.tracker.holders().first(), &scope.principal.conversation) {
        (Some(Holder::Caller(name)), _) => format!("caller:{name}"),
        (Some(Holder::Conversation(conversation)), _) => conversation.id.clone(),
        (_, Conversation::Stored(id) | Conversation::Transient(id)) => id.clone(),
    }
}

/// The calls of a conversation that is only this job. Those of its earlier runs are in its journal.
fn own_calls(scope: &Scope) -> Vec<EarlierCall> {
    let (catalog, kept) = (scope.generation().catalog(), scope.principal.tracker.kept());
    let recorded = scope.cursor.journal.iter().flat_map(|journal| journal.earlier_calls());
    let earlier = recorded.filter(|step| {
        let id = LabelledCall::id_at(scope, &step.path);
        kept.iter().all(|(own, ..)| *own != id)
    });
    let earlier = earlier.map(|step| {
        let tool = catalog.by_name(&step.name).and_then(Result::ok).map(|item| item.entry.id.clone());
        EarlierCall::new(
            tool.unwrap_or_else(|| step.name.clone().into()),
            serde_json::from_str(&step.input).ok().as_ref(),
        )
    });
    earlier.chain(kept.iter().map(|(_, call, _)| call.clone())).collect()
}

async fn find_untrusted(scope: &Scope, texts: Vec<String>) -> Result<Vec<Option<EarlierCall>>> {
    if texts.len() > MAX_SOUGHT {
        return Err(FailureKind::OverLimit.because(format!("find-untrusted takes {MAX_SOUGHT} texts at a time")));
    }
    let tracker = &scope.principal.tracker;
    let mut results = scope.with_store(|| scope.services().store.untrusted_results(tracker.holders())).await?;
    results.extend(tracker.kept().into_iter().rev().filter_map(|(_, call, result)| Some((call, result?))));
    let searching = tokio::task::spawn_blocking(move || {
        results.iter_mut().for_each(|(_, result)| *result = result.to_lowercase());
        texts.iter().map(|text| latest_with(&text.to_lowercase(), &results)).collect()
    });
    searching.await.map_err(|error| FailureKind::Failed.because(error))
}

fn latest_with(text: &str, results: &[(EarlierCall, String)]) -> Option<EarlierCall> {
    // A result may be JSON, which has a quote or a line break in another form.
    let quoted = serde_json::Value::from(text).to_string();
    let escaped = Some(&quoted[1..quoted.len() - 1]).filter(|escaped| *escaped != text);
    let has_it = |result: &str| result.contains(text) || escaped.is_some_and(|escaped| result.contains(escaped));
    results.iter().find(|(_, result)| !text.is_empty() && has_it(result)).map(|(call, _)| call.clone())
}
