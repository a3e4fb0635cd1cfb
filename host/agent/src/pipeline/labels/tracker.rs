//! One job's labels, and where they are kept.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sandgate_core::{Caller, EarlierCall, Holder, LabelSet, LabelSource, Labels, Sender, Trail};

use crate::{journal::Journal, pipeline::Site};

const STRANGER: &str = "whatever a client with no key and no session has read";

pub(crate) struct Tracker {
    /// Each of them gets all that the job reads, and the job has all of theirs.
    holders: Vec<Holder>,
    /// Whether they get nothing after all, since what the job reads goes no further.
    is_aside: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    labels: Labels,
    /// Those that this job has stored.
    stored: LabelSet,
    /// With no holder: this run's calls, each with its id and its untrusted result.
    calls: Vec<(String, EarlierCall, Option<String>)>,
}

impl Tracker {
    /// For a job of this sender. `context` is that of a message.
    pub(crate) fn new(site: &Site, caller: &Caller, sender: &Sender, context: Option<&str>) -> Self {
        let conversation = |id: &str| Holder::Conversation(site.conversation(caller, id));
        let (mut holders, mut state) = (Vec::from_iter(context.map(conversation)), State::default());
        if let Sender::Client { session } = sender {
            match (caller.person(), session) {
                (Some(_), Some(session)) if site.generation.labels_per_session => holders.push(conversation(session)),
                (Some(name), _) => holders.push(Holder::Caller(name.into())),
                (None, Some(session)) => holders.push(conversation(session)),
                (None, None) => state.labels = Labels::of(LabelSet::BOTH, LabelSource::other(STRANGER)),
            }
        }
        holders.dedup();
        Self { holders, is_aside: false, state: Mutex::new(state) }
    }

    pub(crate) fn aside(&self) -> Self {
        let state = State { labels: self.labels(), ..State::default() };
        Self { holders: self.holders.clone(), is_aside: true, state: Mutex::new(state) }
    }

    pub(super) fn is_aside(&self) -> bool {
        self.is_aside
    }

    pub(crate) fn holders(&self) -> &[Holder] {
        &self.holders
    }

    pub(super) fn labels(&self) -> Labels {
        self.state.lock().labels.clone()
    }

    /// Gives all that it then has.
    pub(crate) fn raise(&self, more: Labels, journal: Option<&Journal>) -> Labels {
        let labels = &mut self.state.lock().labels;
        if !labels.set().covers(more.set()) {
            labels.raise(more);
            journal.into_iter().for_each(|journal| journal.set_labels(labels));
        }
        labels.clone()
    }

    pub(super) fn has_stored(&self, set: LabelSet) -> bool {
        self.state.lock().stored.covers(set)
    }

    pub(super) fn stored(&self, set: LabelSet) {
        let stored = &mut self.state.lock().stored;
        *stored = stored.union(set);
    }

    /// Keeps what the store would, if there were a holder. A plugin's limits bound it.
    pub(super) fn keep(&self, trail: Trail<'_>) {
        let calls = &mut self.state.lock().calls;
        match trail {
            Trail::Words { .. } => {}
            Trail::Call { id, call } => calls.push((id.into(), call.clone(), None)),
            Trail::Result { id, text } => {
                calls.iter_mut().filter(|(own, ..)| own == id).for_each(|(.., result)| *result = Some(text.into()));
                let results = calls.iter_mut().rev().map(|(.., result)| result).filter(|result| result.is_some());
                results.skip(Trail::RESULTS).for_each(|result| *result = None);
            }
        }
    }

    /// What was [kept](Self::keep), oldest first.
    pub(crate) fn kept(&self) -> Vec<(String, EarlierCall, Option<String>)> {
        self.state.lock().calls.clone()
    }
}

/// The labels that this process has just stored. They expire, since another replica may clear them.
#[derive(Default)]
pub(crate) struct StoredLately(Mutex<HashMap<Holder, (LabelSet, Instant)>>);

impl StoredLately {
    const LASTS: Duration = Duration::from_secs(5);

    /// Notes them, and says whether they are yet to be stored.
    pub(super) fn add(&self, holders: &[Holder], set: LabelSet) -> bool {
        let (mut all, is_fresh) = (self.0.lock(), |at: &Instant| at.elapsed() < Self::LASTS);
        if holders.iter().all(|holder| all.get(holder).is_some_and(|(own, at)| own.covers(set) && is_fresh(at))) {
            return false;
        }
        if all.len() == all.capacity() {
            all.retain(|_, (_, at)| is_fresh(at));
        }
        all.extend(holders.iter().map(|holder| (holder.clone(), (set, Instant::now()))));
        true
    }

    pub(crate) fn forget(&self, holder: &Holder) {
        self.0.lock().remove(holder);
    }
}
