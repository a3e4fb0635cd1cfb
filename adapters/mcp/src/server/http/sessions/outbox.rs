//! The messages for one stream of events. They are numbered, and the last are kept, so that a client can resume it.

use std::{collections::VecDeque, pin::pin, sync::Arc, time::Duration};

use futures::{
    Stream,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use sandgate_core::Share;
use tokio::{sync::Notify, time::Instant};

/// How many messages are kept that were sent, and how much news that nobody listens for.
const KEPT: usize = 16;

/// A client that falls further behind misses notifications, and nothing else.
const MAX_UNSENT: usize = 1024;
const MAX_UNSENT_BYTES: usize = 4 << 20;

/// Beyond this, the oldest reader is ended.
const MAX_READERS: usize = 32;

/// A stream's messages, each with its number.
pub(super) type Messages = BoxStream<'static, (u64, String)>;

#[derive(Default)]
pub(super) struct Outbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Each with its number.
    sent: VecDeque<(u64, Message)>,
    unsent: VecDeque<Message>,
    /// The number of the last that was sent. The first has 1.
    position: u64,
    closed: Option<Instant>,
    /// Only the last gets messages, since one before it may be of a connection that is dead and has not said so.
    readers: Vec<u64>,
    readers_ever: u64,
    /// For its last message.
    room: Option<Share>,
}

struct Message {
    text: String,
    /// Whether the client must get it.
    is_needed: bool,
}

impl Outbox {
    /// Adds a message that the client must get.
    pub(super) fn push(&self, text: String) {
        self.change(|state| state.unsent.push_back(Message { text, is_needed: true }));
    }

    /// Adds one that it can do without.
    pub(super) fn offer(&self, message: String) {
        self.change(|state| state.offer(message));
    }

    /// The same for a stream that may never be read, and then keeps only the newest.
    pub(super) fn offer_news(&self, message: String) {
        self.change(|state| {
            if state.readers.is_empty() && state.unsent.len() >= KEPT {
                state.unsent.pop_front();
            }
            state.offer(message);
        });
    }

    /// Ends the stream after what it has.
    pub(super) fn close(&self) {
        self.change(|state| state.closed = Some(Instant::now()));
    }

    /// The same, with a last message. With no room for that, nothing is kept once it is sent.
    pub(super) fn close_with(&self, text: String, room: Option<Share>) {
        self.change(|state| {
            state.unsent.push_back(Message { text, is_needed: true });
            (state.closed, state.room) = (Some(Instant::now()), room);
        });
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if state.closed.is_none() {
            change(&mut state);
            drop(state);
            self.changed.notify_waiters();
        }
    }

    /// Returns once it has a message, or is closed.
    pub(super) async fn stirred(&self) {
        self.until(|state| (state.closed.is_some() || !state.unsent.is_empty()).then_some(())).await;
    }

    /// Takes its message, if it has just one.
    pub(super) fn take_only(&self) -> Option<String> {
        let unsent = &mut self.state.lock().unsent;
        if unsent.len() == 1 { unsent.pop_front().map(|message| message.text) } else { None }
    }

    pub(super) fn position(&self) -> u64 {
        self.state.lock().position
    }

    pub(super) fn is_read(&self) -> bool {
        !self.state.lock().readers.is_empty()
    }

    pub(super) fn closed_for(&self) -> Option<Duration> {
        Some(self.state.lock().closed?.elapsed())
    }

    /// Each message after this one, with its number.
    pub(super) fn read(self: &Arc<Self>, after: u64) -> impl Stream<Item = (u64, String)> + Send + use<> {
        let mut state = self.state.lock();
        while let Some((_, message)) = state.sent.pop_back_if(|(number, _)| *number > after) {
            state.unsent.push_front(message);
        }
        state.position = state.position.min(after);
        state.readers_ever += 1;
        let reader = Reader { outbox: self.clone(), number: state.readers_ever };
        state.readers.push(reader.number);
        if state.readers.len() > MAX_READERS {
            state.readers.remove(0);
        }
        drop(state);
        self.changed.notify_waiters();
        stream::unfold(reader, async |reader| {
            let message = reader.outbox.until(|state| state.next_for(reader.number)).await?;
            Some((message, reader))
        })
    }

    async fn until<T>(&self, look: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(found) = look(&mut self.state.lock()) {
                return found;
            }
            changed.await;
        }
    }
}

impl State {
    fn offer(&mut self, text: String) {
        let bytes = || self.unsent.iter().map(|message| message.text.len()).sum::<usize>();
        if self.unsent.len() < MAX_UNSENT && bytes() < MAX_UNSENT_BYTES {
            self.unsent.push_back(Message { text, is_needed: false });
        }
    }

    /// None if the reader has to wait; and within, none if it has come to its end.
    fn next_for(&mut self, reader: u64) -> Option<Option<(u64, String)>> {
        if self.readers.last() == Some(&reader)
            && let Some(message) = self.unsent.pop_front()
        {
            self.position += 1;
            if self.closed.is_some() && self.room.is_none() {
                return Some(Some((self.position, message.text)));
            }
            if self.sent.len() >= KEPT {
                self.sent.remove(self.sent.iter().position(|(_, message)| !message.is_needed).unwrap_or_default());
            }
            let text = message.text.clone();
            self.sent.push_back((self.position, message));
            return Some(Some((self.position, text)));
        }
        (!self.readers.contains(&reader) || (self.closed.is_some() && self.unsent.is_empty())).then_some(None)
    }
}

struct Reader {
    outbox: Arc<Outbox>,
    number: u64,
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.outbox.state.lock().readers.retain(|number| *number != self.number);
        self.outbox.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;

    fn ready(reader: &mut (impl Stream<Item = (u64, String)> + Unpin)) -> Vec<(u64, String)> {
        std::iter::from_fn(|| reader.next().now_or_never().flatten()).collect()
    }

    #[test]
    fn a_reader_that_resumes_takes_over_and_gets_what_it_missed() {
        let outbox = Arc::new(Outbox::default());
        let mut dead = outbox.read(0).boxed();
        outbox.offer("a".into());
        outbox.offer("b".into());
        assert_eq!(ready(&mut dead).len(), 2);

        let mut resumed = outbox.read(1).boxed();
        outbox.close_with("c".into(), None);
        assert_eq!(ready(&mut dead), []);
        assert_eq!(ready(&mut resumed), [(2, "b".into()), (3, "c".into())]);
        assert_eq!(dead.next().now_or_never(), Some(None));
    }

    #[test]
    fn the_reader_before_goes_on_when_the_last_one_leaves() {
        let outbox = Arc::new(Outbox::default());
        let (mut first, second) = (outbox.read(0).boxed(), outbox.read(0));
        outbox.offer_news("a".into());
        assert_eq!(ready(&mut first), []);
        drop(second);
        assert_eq!(ready(&mut first), [(1, "a".into())]);
    }

    #[test]
    fn a_flood_of_notifications_displaces_no_question_and_no_result() {
        let outbox = Arc::new(Outbox::default());
        outbox.push("question".into());
        (0..2 * MAX_UNSENT).for_each(|_| outbox.offer("progress".into()));
        outbox.close_with("result".into(), None);
        let all = ready(&mut outbox.read(0).boxed());
        assert_eq!((all.len(), &*all[0].1, &*all[MAX_UNSENT].1), (MAX_UNSENT + 1, "question", "result"));
    }

    #[test]
    fn a_question_that_went_to_a_dead_reader_is_kept_however_much_follows_it() {
        let outbox = Arc::new(Outbox::default());
        outbox.push("question".into());
        (0..100).for_each(|_| outbox.offer("progress".into()));
        assert_eq!(ready(&mut outbox.read(0).boxed()).len(), 101);
        assert_eq!(ready(&mut outbox.read(0).boxed())[0], (1, "question".into()));
    }

    #[test]
    fn news_that_nobody_listens_for_is_kept_to_the_newest() {
        let outbox = Arc::new(Outbox::default());
        (0..100).for_each(|number| outbox.offer_news(number.to_string()));
        let all = ready(&mut outbox.read(0).boxed());
        assert_eq!((all.len(), &*all[KEPT - 1].1), (KEPT, "99"));
    }
}
