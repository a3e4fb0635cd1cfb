//! Lines from the person, with editing and history at a terminal.

use rustyline::{DefaultEditor, ExternalPrinter, error::ReadlineError};
use sandgate_core::{Failure, FailureKind, Result};

use crate::cli::terminal::printable;

/// The editor blocks, so it is lent to another thread for each line.
pub(super) struct Input(Option<DefaultEditor>);

impl Input {
    pub(super) fn new() -> Result<Self> {
        let config = rustyline::Config::builder().auto_add_history(true).build();
        Ok(Self(Some(DefaultEditor::with_config(config).map_err(unusable)?)))
    }

    /// Prints above the line that is being edited. None if there is no terminal.
    pub(super) fn printer(&mut self) -> Option<impl FnMut(&str) + Send + use<>> {
        let mut printer = self.0.as_mut()?.create_external_printer().ok()?;
        Some(move |line: &str| drop(printer.print(format!("• {}\n", printable(line)))))
    }

    /// None at the end of the input.
    pub(super) async fn next_line(&mut self) -> Result<Option<String>> {
        let Some(mut editor) = self.0.take() else { return Ok(None) };
        let (line, editor) =
            tokio::task::spawn_blocking(move || (editor.readline("> "), editor)).await.map_err(unusable)?;
        self.0 = Some(editor);
        match line {
            Ok(line) => Ok(Some(line)),
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(unusable(error)),
        }
    }
}

fn unusable(error: impl std::fmt::Display) -> Failure {
    FailureKind::Unavailable.because(format!("the input cannot be read: {error}"))
}
