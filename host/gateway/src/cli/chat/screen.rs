//! An answer as it comes.

use parking_lot::Mutex;
use sandgate_core::{Update, Watcher};

use crate::cli::terminal::{aside, put, step_line};

pub(super) struct Screen {
    /// A pipe gets only the final answer, since it cannot take back what a model says before it calls a tool.
    streams: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_answer: bool,
    mid_line: bool,
}

impl Screen {
    pub(super) fn new(streams: bool) -> Self {
        Self { streams, state: Mutex::default() }
    }

    /// Ends the line. Returns whether the answer has been shown.
    pub(super) fn finish(&self) -> bool {
        let mut state = self.state.lock();
        if std::mem::take(&mut state.mid_line) {
            put("\n");
        }
        state.has_answer
    }
}

impl Watcher for Screen {
    fn update(&self, update: Update) {
        match update {
            Update::Relayed { note, .. } => {
                if let Some(text) = note {
                    self.update(Update::Progress(sandgate_core::Progress::Note { text }));
                }
            }
            Update::Detached | Update::Held | Update::Released => {}
            Update::Progress(step) => {
                if let Some(line) = step_line(&step) {
                    self.finish();
                    aside(&line);
                }
            }
            Update::Output(part) if self.streams => {
                if part.as_text().is_none() {
                    self.finish();
                }
                let text = part.to_text();
                put(&text);
                *self.state.lock() = State { has_answer: true, mid_line: !text.ends_with('\n') };
            }
            Update::Output(_) => {}
            Update::Retract => {
                self.finish();
                self.state.lock().has_answer = false;
            }
        }
    }
}
