//! An upstream task's artifacts. The watcher gets them as one content, and each part once, however often the agent
//! repeats it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use sandgate_core::{Content, FailureKind, Part, Result, Update, Watcher};
use sandgate_net::MAX_REPLY;
use serde_json::{Value, json};

use crate::wire::read;

/// A change that is not at the end has the whole answer compared, and perhaps sent again. That may cost so many bytes,
/// and so many more for each that the agent has sent. Beyond that, the watcher gets several changes at once.
const FREE_REWORK: usize = 256 << 10;
const REWORK_PER_BYTE: usize = 4;

/// How many texts of a last message are looked for in the answer.
const MAX_SEARCHES: usize = 64;

pub(super) struct Artifacts {
    watcher: Arc<dyn Watcher>,
    all: Vec<Content>,
    /// By id.
    places: HashMap<String, usize>,
    /// What the watcher has, and whether that lacks a change.
    heard: Content,
    is_behind: bool,
    received: usize,
    rework: usize,
}

impl Artifacts {
    pub(super) fn new(watcher: Arc<dyn Watcher>) -> Self {
        let (all, places, heard) = Default::default();
        Self { watcher, all, places, heard, is_behind: false, received: 0, rework: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn is_blank(&self) -> bool {
        self.all.iter().all(Content::is_blank)
    }

    /// Takes those of a whole task in place of its own.
    pub(super) fn replace(&mut self, listed: &[Value]) -> Result<()> {
        (self.all, self.places) = Default::default();
        for artifact in listed {
            let (id, content) = (identity(artifact), joined(read::content(artifact)?));
            match self.places.get(&id).filter(|place| **place + 1 == self.all.len() && artifact["append"] == true) {
                Some(place) => self.all[*place].extend(content),
                None => self.push(id, content),
            }
        }
        self.catch_up();
        Ok(())
    }

    pub(super) fn read_chunk(&mut self, event: &Value) -> Result<()> {
        let artifact = event.get("artifact").filter(|artifact| artifact.is_object()).unwrap_or(&event["delta"]);
        let (id, chunk) = (identity(artifact), joined(read::content(artifact)?));
        self.received += chunk.size() + if self.places.contains_key(&id) { 0 } else { id.len() + size_of::<Content>() };
        if self.received > MAX_REPLY {
            return Err(FailureKind::OverLimit.because("the agent's answer is over the limit of 32 MiB"));
        }
        // 0.1 agents seldom say `append`. Their chunk continues the artifact, unless it repeats it from the start.
        let unsaid = |place: usize| artifact["artifactId"].is_null() && !repeats(&chunk, &self.all[place]);
        let append = event["append"].as_bool().or(artifact["append"].as_bool());
        match self.places.get(&id).map(|place| (*place, append.unwrap_or_else(|| unsaid(*place)))) {
            None => {
                self.pass_on(after(&self.heard, &chunk));
                self.push(id, chunk);
            }
            Some((place, true)) if place + 1 == self.all.len() && !self.all[place].parts.is_empty() => {
                self.pass_on(chunk.parts.clone());
                self.all[place].extend(chunk);
            }
            Some((place, appends)) => {
                self.is_behind = true;
                if appends { self.all[place].extend(chunk) } else { self.all[place] = chunk }
            }
        }
        if self.is_behind && self.rework <= FREE_REWORK + REWORK_PER_BYTE * self.received {
            self.catch_up();
            self.rework += self.heard.size() + self.all.len();
        }
        Ok(())
    }

    fn push(&mut self, id: String, content: Content) {
        self.places.insert(id, self.all.len());
        self.all.push(content);
    }

    fn pass_on(&mut self, parts: Vec<Part>) {
        if !self.is_behind {
            for part in parts {
                self.heard.append(part.clone());
                self.watcher.update(Update::Output(part));
            }
        }
    }

    /// As one content.
    fn whole(&self) -> Content {
        self.all.iter().fold(Content::default(), |mut whole, artifact| {
            whole.extend(Content::new(after(&whole, artifact), artifact.metadata.clone()));
            whole
        })
    }

    /// Gives the watcher what is new, or starts again if the artifacts did more than grow.
    fn catch_up(&mut self) {
        let now = self.whole();
        let parts = now.since(&self.heard).unwrap_or_else(|| {
            self.watcher.update(Update::Retract);
            now.parts.clone()
        });
        parts.into_iter().for_each(|part| self.watcher.update(Update::Output(part)));
        (self.heard, self.is_behind) = (now, false);
    }

    /// Adds what the task's last message says beyond them.
    pub(super) fn conclude_with(&mut self, mut said: Content) {
        if self.is_blank() || said.is_blank() {
            return;
        }
        let (whole, squeezed) = (self.whole(), |text: &str| text.split_whitespace().collect::<String>());
        let key = |part: &Part| part.as_text().map_or_else(|| json!(part).to_string(), squeezed);
        let (parts, text): (HashSet<_>, _) = (whole.parts.iter().map(key).collect(), squeezed(&whole.to_text()));
        let mut searches = 0..MAX_SEARCHES;
        said.parts.retain(|part| {
            let own = key(part);
            !(parts.contains(&own) || (part.as_text().is_some() && searches.next().is_some() && text.contains(&own)))
        });
        if !said.is_blank() {
            self.all.push(said);
        }
    }

    /// The answer, all of which the watcher then has.
    pub(super) fn finish(mut self) -> Content {
        self.catch_up();
        self.heard
    }
}

/// An artifact's parts as they follow this content, with a line between two texts.
fn after(before: &Content, artifact: &Content) -> Vec<Part> {
    let mut parts = artifact.parts.clone();
    if let (Some(Part::Text(_)), Some(Part::Text(first))) = (before.parts.last(), parts.first_mut()) {
        first.insert(0, '\n');
    }
    parts
}

/// Whether the chunk's text starts with all of the artifact's.
fn repeats(chunk: &Content, artifact: &Content) -> bool {
    let (text, mut known) = (chunk.only_text(), artifact.parts.iter().filter_map(Part::as_text).enumerate());
    let strip = |rest, (place, own)| str::strip_prefix(rest, if place == 0 { "" } else { "\n" })?.strip_prefix(own);
    known.try_fold(text.as_str(), strip).is_some()
}

fn identity(artifact: &Value) -> String {
    artifact.get("artifactId").or(artifact.get("index")).map_or("0".into(), Value::to_string)
}

/// An SDK stores each chunk of a streamed artifact as a part of its own.
fn joined(content: Content) -> Content {
    let mut whole = Content::new(Vec::new(), content.metadata);
    content.parts.into_iter().for_each(|part| whole.append(part));
    whole
}
