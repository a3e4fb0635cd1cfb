//! A text file, however an editor saved it.

use std::{io::Read, path::Path};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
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

pub(crate) fn decode(bytes: &[u8]) -> Result<String> {
    // With no BOM, UTF-16 shows in the zero beside the first character, which in these formats is ASCII.
    let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [0, _, ..] => (UTF_16BE, 0),
        [_, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[bom..]);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\u{1a}']);
    // Twice converted, a line ends in two carriage returns.
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    // A legacy code page cannot be told from another, and a wrong guess would change a name or a key.
    match text.find(|c| c == '\0' || (malformed && c == '\u{fffd}')) {
        Some(place) => Err(FailureKind::Invalid
            .because(format!("line {} is not UTF-8; save the file as UTF-8", line_of(&text, place)))),
        None => Ok(text),
    }
}

pub(crate) fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
