//! Conversations' labels, and what policies may know of their past.

use async_trait::async_trait;

use crate::{EarlierCall, Holder, Labels, Result};

/// Labels, and the trail of words and calls beside them. Where a method takes several holders, it reads them as one.
#[async_trait]
pub trait LabelStore: Send + Sync {
    /// The labels that any of them has.
    async fn labels(&self, holders: &[Holder]) -> Result<Labels>;

    /// Gives each the labels that it lacks, and adds to its trail, in one transaction.
    async fn raise_labels(&self, holders: &[Holder], labels: &Labels, trail: Option<Trail<'_>>) -> Result<()>;

    /// The last [`Trail::MESSAGES`] of the caller's own words, oldest first.
    async fn words(&self, holders: &[Holder]) -> Result<Vec<String>>;

    /// The last [`Trail::CALLS`] calls, and before those the last of each other tool, oldest first.
    async fn calls(&self, holders: &[Holder]) -> Result<Vec<EarlierCall>>;

    /// The last [`Trail::RESULTS`] untrusted results, the latest first.
    async fn untrusted_results(&self, holders: &[Holder]) -> Result<Vec<(EarlierCall, String)>>;

    /// The callers and the memories that have any label.
    async fn shared_labels(&self) -> Result<Vec<(Holder, Labels)>>;

    /// Takes a holder's labels and its trail away.
    async fn clear_labels(&self, holder: &Holder) -> Result<()>;
}

/// One addition to a trail. Made again with the same id, it changes nothing.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the fields are what their names say")]
pub enum Trail<'a> {
    /// The caller's own words in a message.
    Words { id: &'a str, text: &'a str },
    /// A call that is about to be made.
    Call { id: &'a str, call: &'a EarlierCall },
    /// The start of that call's result, which is untrusted.
    Result { id: &'a str, text: &'a str },
}

#[allow(missing_docs, reason = "`LabelStore` says what each limits")]
impl Trail<'_> {
    pub const MESSAGES: usize = 50;
    pub const CALLS: usize = 100;
    pub const RESULTS: usize = 50;
}
