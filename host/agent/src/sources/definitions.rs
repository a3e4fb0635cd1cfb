//! What the store remembers of an upstream's tools, so that a change is noticed and a looser hint is not believed.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use sandgate_core::{Cause, FailureKind, Protocol, Result, Store, Tool, Write, Written};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::journal::fingerprint;

/// The owner of these values in the store. No plugin can have this name.
const OWNER: &str = "\u{1}tools";
const QUOTA: usize = 1 << 30;

/// Each hint, with the value that makes a tool seem more harmless.
const LOOSE: [(&str, bool); 4] =
    [("readOnlyHint", true), ("idempotentHint", true), ("destructiveHint", false), ("openWorldHint", false)];

/// One upstream's definitions in the store.
pub struct Definitions {
    store: Arc<dyn Store>,
    upstream: String,
    /// Whether a tool that is not accepted is withheld.
    lock: bool,
    /// For each protocol whose last list had changes: how many, and a digest of what was accepted then.
    pending: Mutex<[Option<(usize, String)>; 3]>,
}

const PROTOCOLS: [Protocol; 3] = [Protocol::Mcp, Protocol::Rest, Protocol::A2a];

type ByName = BTreeMap<String, Value>;

/// One protocol's tools. This form is stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    accepted: ByName,
    /// The last list, if it differs.
    seen: Option<ByName>,
}

/// How an upstream's last list differs from the accepted one.
#[derive(Serialize)]
pub struct Changes {
    /// Names just these changes.
    pub digest: String,
    /// One for each tool.
    pub changes: Vec<Change>,
}

/// How one tool differs.
#[derive(Serialize)]
pub struct Change {
    /// Its name at the upstream, with invisible characters written out.
    pub tool: String,
    /// The protocol that lists it.
    pub protocol: Protocol,
    /// `added`, `changed` or `removed`.
    pub change: &'static str,
    /// A unified diff of its definition, written likewise.
    pub diff: String,
}

impl Definitions {
    /// Nothing is read yet.
    pub fn new(store: Arc<dyn Store>, upstream: &str, lock: bool) -> Self {
        Self { store, upstream: upstream.into(), lock, pending: Mutex::default() }
    }

    /// How many changes waited for acceptance when the tools were last listed.
    pub(crate) fn pending(&self) -> usize {
        self.pending.lock().iter().flatten().map(|(count, _)| count).sum()
    }

    /// Whether someone has accepted changes since then, on any replica.
    pub(crate) async fn are_outdated(&self) -> bool {
        let pending = self.pending.lock().clone();
        for (protocol, (_, known)) in
            PROTOCOLS.into_iter().zip(pending).filter_map(|(protocol, own)| Some((protocol, own?)))
        {
            if matches!(self.read(protocol).await, Ok(Some((.., record))) if fingerprint(&record.accepted) != known) {
                return true;
            }
        }
        false
    }

    /// Records a list, and gives the tools as they may be served.
    pub(crate) async fn admit(&self, protocol: Protocol, mut tools: Vec<Tool>) -> Result<Vec<Tool>> {
        // Of two with one name, the second would pass for the first.
        let mut names = BTreeSet::new();
        tools.retain(|tool| names.insert(tool.name.clone()));
        let seen: ByName = tools.iter().map(|tool| (tool.name.clone(), sorted(json!(tool)))).collect();
        let record = loop {
            let (bytes, before) = self.read(protocol).await?.map(|(_, bytes, record)| (bytes, record)).unzip();
            let accepted = before.as_ref().map_or(&seen, |before| &before.accepted).clone();
            let record = Record { seen: (seen != accepted).then(|| seen.clone()), accepted };
            if before.as_ref() == Some(&record) || self.replace(protocol, bytes.as_deref(), &record).await? {
                break record;
            }
        };
        let (count, place) =
            (record.changed().len(), PROTOCOLS.iter().position(|own| *own == protocol).unwrap_or_default());
        let pending = (count > 0).then(|| (count, fingerprint(&record.accepted)));
        if std::mem::replace(&mut self.pending.lock()[place], pending.clone()) != pending && count > 0 {
            tracing::warn!(
                "upstream {0}: its tools have changed ({count}); see `sandgate upstream diff {0}`",
                self.upstream
            );
        }
        tools.retain(|tool| !self.lock || record.accepted.get(&tool.name) == seen.get(&tool.name));
        for tool in &mut tools {
            tool.extra.shift_remove(Tool::ROUTE);
            let accepted = record.accepted.get(&tool.name).map_or(&Value::Null, |accepted| &accepted["annotations"]);
            let is_doubted = |hint: &str, value: &Value| {
                LOOSE.iter().any(|(own, loose)| *own == hint && *value != !loose) && accepted[hint] != *value
            };
            if let Some(Value::Object(hints)) = tool.extra.get_mut("annotations") {
                hints.retain(|hint, value| !is_doubted(hint, value));
            }
        }
        Ok(tools)
    }

    /// The changes that any gateway on this store has last seen.
    pub async fn changes(&self) -> Result<Changes> {
        Ok(Changes::of(&self.all().await?))
    }

    /// Accepts them, unless `digest` names others, and gives what it accepted.
    pub async fn accept(&self, digest: Option<&str>) -> Result<Changes> {
        let records = self.all().await?;
        let changes = Changes::of(&records);
        let stale = || {
            FailureKind::Invalid
                .because("its tools have changed again; look at them once more")
                .caused_by(Cause::Conflict)
        };
        if digest.is_some_and(|digest| digest != changes.digest) {
            return Err(stale());
        }
        for (protocol, bytes, record) in records {
            if let Some(accepted) = record.seen
                && !self.replace(protocol, Some(&bytes), &Record { accepted, seen: None }).await?
            {
                return Err(stale());
            }
        }
        Ok(changes)
    }

    async fn all(&self) -> Result<Vec<Stored>> {
        Ok(futures::future::try_join_all(PROTOCOLS.map(|protocol| self.read(protocol)))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    async fn read(&self, protocol: Protocol) -> Result<Option<Stored>> {
        let Some(bytes) = self.store.value(OWNER, &self.key(protocol)).await?.0 else { return Ok(None) };
        let record = serde_json::from_slice(&bytes)
            .map_err(|error| FailureKind::Failed.because(error).about("its stored tools"))?;
        Ok(Some((protocol, bytes, record)))
    }

    /// False if another process has changed the record first.
    async fn replace(&self, protocol: Protocol, before: Option<&[u8]>, record: &Record) -> Result<bool> {
        let (key, value) = (self.key(protocol), json!(record).to_string());
        let write = Write::Value {
            labels: Default::default(),
            owner: OWNER,
            caller: None,
            key: &key,
            value: Some(value.as_bytes()),
            expected: Some(before),
            quota: QUOTA,
        };
        Ok(self.store.write(write, None).await? == Written::Done)
    }

    fn key(&self, protocol: Protocol) -> String {
        format!("{protocol}/{}", self.upstream)
    }
}

/// A record, with the bytes that it was read from.
type Stored = (Protocol, Vec<u8>, Record);

impl Record {
    /// The name of each tool that differs, with its accepted definition and its last.
    fn changed(&self) -> Vec<(&String, Option<&Value>, Option<&Value>)> {
        let Some(seen) = &self.seen else { return Vec::new() };
        let names: BTreeSet<_> = self.accepted.keys().chain(seen.keys()).collect();
        names
            .into_iter()
            .map(|name| (name, self.accepted.get(name), seen.get(name)))
            .filter(|(_, before, now)| before != now)
            .collect()
    }
}

impl Changes {
    fn of(records: &[Stored]) -> Self {
        let text = |definition: Option<&Value>| {
            definition.map(|definition| visible(&format!("{definition:#}\n"))).unwrap_or_default()
        };
        let mut changes = Vec::new();
        for (protocol, _, record) in records {
            changes.extend(record.changed().into_iter().map(|(name, before, now)| {
                let change = match (before, now) {
                    (None, _) => "added",
                    (_, None) => "removed",
                    _ => "changed",
                };
                let (before, now) = (text(before), text(now));
                let diff = similar::TextDiff::configure()
                    .timeout(std::time::Duration::from_millis(100))
                    .diff_lines(&before, &now);
                Change {
                    tool: visible(&name.replace('\n', "\\n")),
                    protocol: *protocol,
                    change,
                    diff: diff.unified_diff().to_string(),
                }
            }));
        }
        let all: Vec<_> = records.iter().map(|(protocol, _, record)| (protocol, record.changed())).collect();
        Self { digest: fingerprint(&all)[..16].into(), changes }
    }
}

fn sorted(mut definition: Value) -> Value {
    definition.sort_all_objects();
    definition
}

/// The text with each character that shows nothing, or only changes others, written out.
fn visible(text: &str) -> String {
    /// Letters and symbols that are drawn blank.
    const BLANK: [char; 5] = ['\u{115f}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{ffa0}'];
    let shown = |c: char| match c {
        ' '..='~' | '\n' => c.to_string(),
        _ if c.escape_debug().len() > 1 || BLANK.contains(&c) => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_written_out() {
        let hidden = "é 世\u{200b}\u{202e}\u{e0041}\u{fe0f}\u{3164}\u{a0}";
        assert_eq!(visible(hidden), r"é 世\u{200b}\u{202e}\u{e0041}\u{fe0f}\u{3164}\u{a0}");
    }
}
