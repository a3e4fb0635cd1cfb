//! What the commands print.

use std::io::{self, IsTerminal, Write};

use sandgate_core::{Progress, abridge};
use serde_json::Value;

/// Text from peers and tools, without the characters that would drive the terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// Writes to stdout. A reader that has gone, such as `head`, is no error.
pub(super) fn put(text: &str) {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { printable(text) } else { text.into() };
    if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        eprintln!("error: the output cannot be written: {error}");
        std::process::exit(1);
    }
}

pub(super) fn put_line(text: &str) {
    put(&format!("{}\n", text.strip_suffix('\n').unwrap_or(text)));
}

pub(super) fn put_json(value: &Value) {
    put_line(&format!("{value:#}"));
}

/// Rows in aligned columns.
pub(super) fn put_table<Row: AsRef<[String]>>(rows: impl IntoIterator<Item = Row>) {
    let one_line = |row: Row| row.as_ref().iter().map(|cell| abridge(cell, usize::MAX)).collect();
    let rows: Vec<Vec<_>> = rows.into_iter().map(one_line).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    for row in rows {
        let padded = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
        put_line(row.iter().zip(&widths).map(padded).collect::<String>().trim_end());
    }
}

/// A line beside the result.
pub(super) fn aside(text: &str) {
    let (dim, plain) = if io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none() {
        ("\x1b[2m", "\x1b[0m")
    } else {
        ("", "")
    };
    eprintln!("{dim}{}{plain}", printable(text));
}

/// What is worth a line of a step.
pub(super) fn step_line(step: &Progress) -> Option<String> {
    match step {
        Progress::Note { text } => Some(format!("… {text}")),
        Progress::ToolCall { tool, arguments, .. } => {
            Some(format!("→ {tool} {}", abridge(&arguments.to_string(), 200)))
        }
        Progress::ToolResult { tool, error: Some(error), .. } => Some(format!("✗ {tool}: {}", abridge(error, 400))),
        Progress::Recalling => Some("… recalling".into()),
        Progress::Searching => Some("… searching".into()),
        Progress::ToolResult { .. } | Progress::Thinking => None,
    }
}
