//! The messages for one stream of events. They are numbered, and the last are kept, so that a client can resume it.

use std::{collections::VecDeque, pin::pin, sync::Arc, time::Duration};

use futures::{Stream, stream};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// How many messages are kept that were sent, and how much news that nobody listens for.
const KEPT: usize = 16;

/// A client that falls further behind misses notifications, and nothing else.
const MAX_UNSENT: usize = 1024;
const MAX_UNSENT_BYTES: usize = 4 << 20;

/// Beyond this, the oldest reader is ended.
const MAX_READERS: usize = 32;

#[derive(Default)]
pub(super) struct Outbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    sent: VecDeque<String>,
    unsent: VecDeque<String>,
    /// The number of the last that was sent. The first has 1.
    position: u64,
    closed: Option<Instant>,
    /// Only the last gets messages, since one before it may be of a connection that is dead and has not said so.
    readers: Vec<u64>,
    readers_ever: u64,
}

impl Outbox {
    /// Adds a message that the client must get.
    pub(super) fn push(&self, message: String) {
        self.change(|state| state.unsent.push_back(message));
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

    /// Ends the stream after what it has, and this.
    pub(super) fn close(&self, last: Option<String>) {
        self.change(|state| {
            state.unsent.extend(last);
            state.closed = Some(Instant::now());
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
        if unsent.len() == 1 { unsent.pop_front() } else { None }
    }

    pub(super) fn position(&self) -> u64 {
        self.state.lock().position
    }

    pub(super) fn is_read(&self) -> bool {
        !self.state.lock().readers.is_empty()
    }

    /// For how long it has been closed, and whether all of it was sent.
    pub(super) fn ending(&self) -> Option<(Duration, bool)> {
        let state = self.state.lock();
        Some((state.closed?.elapsed(), state.unsent.is_empty()))
    }

    /// Each message after this one, with its number.
    pub(super) fn read(self: &Arc<Self>, after: u64) -> impl Stream<Item = (u64, String)> + Send + use<> {
        let mut state = self.state.lock();
        while state.position > after
            && let Some(message) = state.sent.pop_back()
        {
            state.unsent.push_front(message);
            state.position -= 1;
        }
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
    fn offer(&mut self, message: String) {
        if self.unsent.len() < MAX_UNSENT && self.unsent.iter().map(String::len).sum::<usize>() < MAX_UNSENT_BYTES {
            self.unsent.push_back(message);
        }
    }

    /// None if the reader has to wait; and within, none if it has come to its end.
    fn next_for(&mut self, reader: u64) -> Option<Option<(u64, String)>> {
        if self.readers.last() == Some(&reader)
            && let Some(message) = self.unsent.pop_front()
        {
            if self.sent.len() == KEPT {
                self.sent.pop_front();
            }
            self.sent.push_back(message.clone());
            self.position += 1;
            return Some(Some((self.position, message)));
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
        outbox.close(Some("c".into()));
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
        outbox.close(Some("result".into()));
        let all = ready(&mut outbox.read(0).boxed());
        assert_eq!((all.len(), &*all[0].1, &*all[MAX_UNSENT].1), (MAX_UNSENT + 1, "question", "result"));
    }

    #[test]
    fn news_that_nobody_listens_for_is_kept_to_the_newest() {
        let outbox = Arc::new(Outbox::default());
        (0..100).for_each(|number| outbox.offer_news(number.to_string()));
        let all = ready(&mut outbox.read(0).boxed());
        assert_eq!((all.len(), &*all[KEPT - 1].1), (KEPT, "99"));
    }
}
