//! Turning what a run streams into the events of its task's answer.

use sandgate_core::{Content, Event, Part};

/// A resumed run streams again what the task already has. That is held back, and followers get only what is new.
pub(super) enum Output {
    /// The next chunk starts the answer anew.
    Fresh,
    Appending,
    Resuming {
        earlier: Box<Content>,
        again: Content,
        /// At least so many bytes have yet to come again.
        missing: usize,
    },
}

impl Output {
    pub(super) fn after(earlier: Content) -> Self {
        if earlier.parts.is_empty() {
            Self::Fresh
        } else {
            Self::Resuming { missing: earlier.size(), earlier: Box::new(earlier), again: Content::default() }
        }
    }

    pub(super) fn chunk(&mut self, part: Part) -> Option<Event> {
        if let Self::Resuming { again, missing, .. } = self
            && part.size() < *missing
        {
            *missing -= part.size();
            again.append(part);
            return None;
        }
        self.add(part.into(), false)
    }

    /// The event that makes the answer whole.
    pub(super) fn finish(&mut self, rest: Content) -> Option<Event> {
        self.add(rest, true)
    }

    fn add(&mut self, chunk: Content, last: bool) -> Option<Event> {
        let (mut chunk, append) = match std::mem::replace(self, Self::Appending) {
            Self::Fresh => (chunk, false),
            Self::Appending => (chunk, true),
            Self::Resuming { earlier, mut again, .. } => {
                again.extend(chunk);
                match again.since(&earlier) {
                    Some(parts) => (Content::new(parts, again.metadata), true),
                    None if !last && earlier.since(&again).is_some() => {
                        *self = Self::Resuming { missing: earlier.size().saturating_sub(again.size()), earlier, again };
                        return None;
                    }
                    None => (again, false),
                }
            }
        };
        if chunk.parts.is_empty() && append && last {
            // An artifact must have a part, also one that only says that the answer is whole.
            chunk.parts.push(Part::Text(String::new()));
        }
        (!chunk.parts.is_empty()).then_some(Event::Output { chunk, append, last })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn followers_end_with_the_new_answer_and_hear_nothing_twice(
            before in prop::collection::vec("[ab]{1,3}", 0..5),
            after in prop::collection::vec("[ab]{1,3}", 1..8),
        ) {
            let (mut seen, mut replaced) = (before.concat(), false);
            let mut output = Output::after(if seen.is_empty() { Content::default() } else { Content::text(&seen) });
            let mut events: Vec<_> = after.iter().filter_map(|text| output.chunk(Part::Text(text.clone()))).collect();
            events.extend(output.finish(Content::default()));
            prop_assert!(matches!(events.last(), Some(Event::Output { last: true, .. })), "no last chunk");
            for event in events {
                let Event::Output { chunk, append, .. } = event else { unreachable!() };
                replaced |= !append && !seen.is_empty();
                seen = if append { seen + &chunk.only_text() } else { chunk.only_text() };
            }
            prop_assert_eq!(&seen, &after.concat());
            prop_assert_eq!(replaced, !seen.starts_with(&before.concat()));
        }
    }
}
