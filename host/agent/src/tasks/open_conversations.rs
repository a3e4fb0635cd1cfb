//! The conversations that this process has a session for. Retention spares them, however long they are silent.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use sandgate_core::ConversationId;

/// How many sessions each has.
#[derive(Clone, Default)]
pub(crate) struct OpenConversations(Arc<Mutex<HashMap<ConversationId, usize>>>);

/// One session's hold on its conversation.
pub(crate) struct Open(OpenConversations, ConversationId);

impl OpenConversations {
    pub(crate) fn open(&self, conversation: ConversationId) -> Open {
        *self.0.lock().entry(conversation.clone()).or_default() += 1;
        Open(self.clone(), conversation)
    }

    pub(super) fn all(&self) -> Vec<ConversationId> {
        self.0.lock().keys().cloned().collect()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let Self(OpenConversations(all), conversation) = self;
        let mut all = all.lock();
        match all.get_mut(conversation) {
            Some(sessions @ 2..) => *sessions -= 1,
            _ => drop(all.remove(conversation)),
        }
    }
}
