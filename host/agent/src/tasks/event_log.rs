//! A task's events, for any number of followers. Each event is one copy, kept until the slowest has read it.

use std::sync::Arc;

use futures::{Stream, stream};
use sandgate_core::Event;
use tokio::sync::SetOnce;

/// The end of the log, where the next event goes. Each follower has its own place, at or before that.
#[derive(Default)]
pub(super) struct EventLog(Arc<Place>);

/// Is set to an event and the place after it, or to none if the log ends here.
#[derive(Default)]
struct Place(SetOnce<Option<(Event, Arc<Place>)>>);

impl EventLog {
    pub(super) fn add(&mut self, event: Event) {
        let next = Arc::<Place>::default();
        if self.0.0.set(Some((event, next.clone()))).is_ok() {
            self.0 = next;
        }
    }

    pub(super) fn end(&self) {
        drop(self.0.0.set(None));
    }

    /// The events from now on.
    pub(super) fn follow(&self) -> impl Stream<Item = Event> + use<> {
        stream::unfold(self.0.clone(), async |place| place.0.wait().await.clone())
    }
}

/// A long chain would overflow the stack if each place dropped the next.
impl Drop for Place {
    fn drop(&mut self) {
        let take_next = |place: &mut Self| std::mem::take(&mut place.0).into_inner().flatten().map(|(_, next)| next);
        let mut next = take_next(self);
        while let Some(mut place) = next.and_then(Arc::into_inner) {
            next = take_next(&mut place);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;
    use sandgate_core::Progress;

    use super::*;

    fn note(number: usize) -> Event {
        Event::Progress(Progress::Note { text: number.to_string() })
    }

    #[tokio::test]
    async fn each_follower_gets_what_came_after_it_and_one_that_never_reads_can_be_dropped() {
        let mut log = EventLog::default();
        let (early, idle) = (log.follow(), log.follow());
        (0..200_000).map(note).for_each(|event| log.add(event));
        let late = log.follow();
        log.add(note(200_000));
        log.end();
        log.add(note(0));

        assert_eq!(late.collect::<Vec<_>>().await, [note(200_000)]);
        assert_eq!(early.take(2).collect::<Vec<_>>().await, [note(0), note(1)]);
        drop(idle);
    }
}
