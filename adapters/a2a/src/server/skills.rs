//! A card's skills, as JSON. They are nearly all of a large card, and anyone may ask for that, so they are kept.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use sandgate_core::{Entry, Profile};
use serde_json::{Value, json, value::RawValue};

use crate::quirks::CHAT_SKILL;

/// How many sets of tools are kept. Callers with the same rights have the same.
const KEPT: usize = 16;

/// The latest first.
static RECENT: Mutex<VecDeque<Arc<Skills>>> = Mutex::new(VecDeque::new());

pub(super) struct Skills {
    /// What they were made from.
    chat: Value,
    entries: Vec<Weak<Entry>>,
    pub(super) list: Box<RawValue>,
    /// Each skill's schema, by its id.
    pub(super) schemas: Box<RawValue>,
    /// Of both.
    pub(super) hash: u64,
}

impl Skills {
    pub(super) fn of(profile: &Profile, entries: &[Arc<Entry>]) -> Arc<Self> {
        let chat = json!({"id": CHAT_SKILL, "name": profile.chat_name, "description": profile.chat_description, "tags": ["chat"]});
        let is_same = |kept: &Arc<Self>| {
            kept.chat == chat && kept.entries.iter().map(Weak::as_ptr).eq(entries.iter().map(Arc::as_ptr))
        };
        let mut recent = RECENT.lock();
        let place = recent.iter().position(is_same);
        let skills =
            place.and_then(|place| recent.remove(place)).unwrap_or_else(|| Arc::new(Self::write(chat, entries)));
        // Those of an earlier catalog cannot be asked for again.
        recent.retain(|kept| kept.entries.first().is_none_or(|entry| entry.strong_count() > 0));
        recent.push_front(skills.clone());
        recent.truncate(KEPT);
        skills
    }

    fn write(chat: Value, entries: &[Arc<Entry>]) -> Self {
        let tools = || entries.iter().map(|entry| &entry.tool);
        let skills = tools().map(|tool| {
            let name = tool.extra.get("title").and_then(Value::as_str).unwrap_or(&tool.name);
            let description = if tool.description.is_empty() { name } else { &tool.description };
            json!({"id": tool.name, "name": name, "description": description, "tags": ["tool"]})
        });
        let raw = |value: Value| serde_json::value::to_raw_value(&value).unwrap_or_default();
        let list = raw(std::iter::once(chat.clone()).chain(skills).collect());
        let schemas = raw(tools().map(|tool| (tool.name.clone(), tool.input_schema.clone())).collect());
        let mut hasher = DefaultHasher::new();
        (list.get(), schemas.get()).hash(&mut hasher);
        Self { chat, entries: entries.iter().map(Arc::downgrade).collect(), list, schemas, hash: hasher.finish() }
    }
}
