//! What a guest has without asking: a clock, random numbers and a log. A replay reads the same, and says nothing twice.

use std::{collections::VecDeque, sync::Arc};

use chrono::Utc;
use parking_lot::Mutex;
use sandgate_core::{Step, StepKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Journal;

/// One guest's. The default belongs to no journal.
#[derive(Default)]
pub(crate) struct Ambient {
    /// With the guest's path.
    journal: Option<(Arc<Journal>, String)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What earlier runs left, and this one has not yet come to.
    earlier: Segment,
    /// What is not yet in the journal.
    fresh: Segment,
    segments: usize,
    seed: Option<String>,
    /// The blocks of random bytes that were drawn.
    blocks: u64,
}

/// The outcome of a [`StepKind::Ambient`]. This form is stored.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Segment {
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<String>,
    #[serde(skip_serializing_if = "Readings::is_empty")]
    clock: Readings<u64>,
    /// Which of the things that it waited for were ready.
    #[serde(skip_serializing_if = "Readings::is_empty")]
    polls: Readings<Vec<u32>>,
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub(super) logs: VecDeque<LogLine>,
    /// Calls of `task.progress`.
    notes: u64,
}

/// Each reading, and how often in a row it was read.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Readings<T>(VecDeque<(T, u64)>);

impl<T: Clone + PartialEq> Readings<T> {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, reading: T) {
        match self.0.back_mut() {
            Some((last, times)) if *last == reading => *times += 1,
            _ => self.0.push_back((reading, 1)),
        }
    }

    fn take(&mut self) -> Option<T> {
        let (reading, times) = self.0.pop_front()?;
        if times > 1 {
            self.0.push_front((reading.clone(), times - 1));
        }
        Some(reading)
    }
}

/// A line that a guest logged.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct LogLine {
    at: i64,
    level: String,
    text: String,
}

impl Ambient {
    pub(crate) fn of(journal: Option<&Arc<Journal>>, path: &str) -> Self {
        let Some(journal) = journal else { return Self::default() };
        let mut state = State::default();
        while journal.is_resumed()
            && let Some(step) = journal.recorded(&format!("{path}/~{}", state.segments))
        {
            // A damaged one shows as a divergence.
            let segment: Segment = step.recalled().and_then(Result::ok).unwrap_or_default();
            state.seed = state.seed.or(segment.seed);
            state.earlier.clock.0.extend(segment.clock.0);
            state.earlier.polls.0.extend(segment.polls.0);
            state.earlier.logs.extend(segment.logs);
            state.earlier.notes += segment.notes;
            state.segments += 1;
        }
        Self { journal: Some((journal.clone(), path.into())), state: Mutex::new(state) }
    }

    pub(crate) fn now(&self) -> u64 {
        let State { earlier, fresh, .. } = &mut *self.state.lock();
        earlier.clock.take().unwrap_or_else(|| {
            let now = Utc::now().timestamp_millis().try_into().unwrap_or_default();
            fresh.clock.add(now);
            now
        })
    }

    pub(crate) fn earlier_poll(&self) -> Option<Vec<u32>> {
        self.state.lock().earlier.polls.take()
    }

    pub(crate) fn polled(&self, ready: &[u32]) {
        if self.journal.is_some() {
            self.state.lock().fresh.polls.add(ready.into());
        }
    }

    /// SHA-256 of the seed and a counter, which no upgrade of a library can change under a parked task.
    pub(crate) fn random(&self, bytes: &mut [u8]) {
        let State { seed, fresh, blocks, .. } = &mut *self.state.lock();
        let seed = seed.get_or_insert_with(|| fresh.seed.insert(hex::encode(rand::random::<[u8; 20]>())).clone());
        for chunk in bytes.chunks_mut(32) {
            let block = Sha256::new_with_prefix(&seed).chain_update(blocks.to_le_bytes()).finalize();
            chunk.copy_from_slice(&block[..chunk.len()]);
            *blocks += 1;
        }
    }

    /// Whether the line is new.
    pub(crate) fn log(&self, level: tracing::Level, text: &str) -> bool {
        let mut state = self.state.lock();
        let is_new = state.earlier.logs.pop_front().is_none();
        if is_new && self.journal.is_some() {
            let (at, level) = (Utc::now().timestamp_micros(), level.as_str().to_lowercase());
            state.fresh.logs.push_back(LogLine { at, level, text: text.into() });
        }
        is_new
    }

    /// Whether a note of progress is new.
    pub(crate) fn note(&self) -> bool {
        let mut state = self.state.lock();
        let is_new = state.earlier.notes == 0;
        if is_new {
            state.fresh.notes += 1
        } else {
            state.earlier.notes -= 1
        }
        is_new
    }

    /// Puts what is new in the journal, ahead of the request that may depend on it.
    pub(crate) fn cut(&self) {
        let (Some((journal, path)), state) = (&self.journal, &mut *self.state.lock()) else { return };
        if state.fresh != Segment::default() {
            let step = Step::begin(format!("{path}/~{}", state.segments), StepKind::Ambient, "");
            journal.put(step.end(&Ok(std::mem::take(&mut state.fresh))));
            state.segments += 1;
        }
    }
}

impl Drop for Ambient {
    fn drop(&mut self) {
        self.cut();
    }
}
