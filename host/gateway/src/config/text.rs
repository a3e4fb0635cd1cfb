//! A text file, however an editor saved it.

use std::{io::Read, path::Path};

use encoding_rs::UTF_8;
use sandgate_core::{FailureKind, Result};

const MAX_CONFIG: usize = 1 << 20;

/// A config file's text, with `\n` for every line ending.
pub(crate) fn read(path: &Path) -> Result<String> {
    decode(&read_bytes(path, MAX_CONFIG)?)
}

pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(
        |error| match error.kind() {
            std::io::ErrorKind::NotFound => FailureKind::NotFound.because("there is no such file"),
            _ => FailureKind::Invalid.because(format!("it cannot be read: {error}")),
        },
    )?;
    if bytes.len() > limit {
        return Err(
            FailureKind::OverLimit.because(format!("it is over the limit of {}", bytesize::ByteSize(limit as u64)))
        );
    }
    Ok(bytes)
}

/// UTF-8, unless a BOM says UTF-16. No encoding is guessed, since a wrong guess would change a name or a key.
pub(crate) fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = UTF_8.decode(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\u{1a}']);
    // Twice converted, a line ends in two carriage returns.
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    let refuse = |place: usize, cause: &str| {
        Err(FailureKind::Invalid.because(format!("line {} {cause}; save the file as UTF-8", line_of(&text, place))))
    };
    if let Some(place) = text.find('\0') {
        return refuse(place, "has a zero byte, as UTF-16 with no BOM does");
    }
    if malformed && let Some(place) = text.find(char::REPLACEMENT_CHARACTER) {
        return refuse(place, "is not UTF-8");
    }
    Ok(text)
}

pub(crate) fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
