//! Content as a model reads it: text, with images and documents beside it.

use std::borrow::Cow;

use base64::prelude::*;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;

use crate::{Content, File, FileSource, Outcome, Part, abridge};

const PDF: &str = "application/pdf";

/// The formats that models take, and how their files start. Providers go by that, and refuse a file that is misnamed.
const FORMATS: [(&str, usize, &[u8]); 5] = [
    ("image/png", 0, b"\x89PNG"),
    ("image/jpeg", 0, b"\xff\xd8\xff"),
    ("image/gif", 0, b"GIF8"),
    ("image/webp", 8, b"WEBPVP8"),
    (PDF, 0, b"%PDF-"),
];

/// What one [`Part`] is to a model.
pub enum Piece<'a> {
    /// Text, data, or a text file of any media type.
    Text(Cow<'a, str>),
    /// An image or a PDF.
    Media(Media<'a>),
    /// A file whose content no model gets: its name, and why not.
    Unread(String),
}

/// An image or a PDF.
pub struct Media<'a> {
    /// Its file name, or a word for it.
    pub name: String,
    /// Its media type.
    pub media_type: &'static str,
    /// Its content.
    pub bytes: Cow<'a, [u8]>,
}

/// All the pieces of a message or a result.
#[derive(Default)]
pub struct Reading<'a> {
    /// Its texts, a line apart.
    pub text: String,
    /// Its images and PDFs.
    pub media: Vec<Media<'a>>,
    /// Its other files, as in [`Piece::Unread`].
    pub unread: Vec<String>,
}

impl<'a> Reading<'a> {
    /// That of a message.
    pub fn of(content: &'a Content) -> Self {
        let (mut reading, mut texts) = (Self::default(), Vec::new());
        for part in &content.parts {
            match Piece::of(part) {
                Piece::Text(text) => texts.push(text),
                Piece::Media(media) => reading.media.push(media),
                Piece::Unread(file) => reading.unread.push(file),
            }
        }
        Self { text: texts.join("\n"), ..reading }
    }

    /// That of a tool's outcome.
    pub fn of_outcome(outcome: &'a Outcome) -> Self {
        let text = match outcome {
            Ok(result) if result.is_blank() => "The tool ran, and returned nothing.".into(),
            Ok(result) => return Self::of(result),
            Err(failure) => format!("Error ({}): {failure}", failure.kind.as_str()),
        };
        Self { text, ..Self::default() }
    }
}

impl<'a> Piece<'a> {
    /// That of a part.
    pub fn of(part: &'a Part) -> Self {
        match part {
            Part::File(File { name, media_type, source, .. }) => match source {
                FileSource::Bytes(bytes) => Self::of_file(name.as_deref(), media_type, bytes.into()),
                FileSource::Url(url) => {
                    let file = label(name.as_deref(), media_type);
                    Self::Unread(format!("{file}, which is only a link to {}", abridge(url, 2000)))
                }
            },
            Part::Other(block) => {
                let holder = block.get("resource").unwrap_or(block);
                let base64 = holder["data"].as_str().or(holder["blob"].as_str());
                match base64.and_then(|base64| BASE64_STANDARD.decode(base64).ok()) {
                    Some(bytes) => {
                        let media_type = holder["mimeType"].as_str().unwrap_or_default();
                        Self::of_file(holder["uri"].as_str(), media_type, bytes.into())
                    }
                    None => Self::Text(part.to_text()),
                }
            }
            Part::Text(_) | Part::Data(_) => Self::Text(part.to_text()),
        }
    }

    fn of_file(name: Option<&str>, media_type: &str, bytes: Cow<'a, [u8]>) -> Self {
        let (file, declared) = (label(name, media_type), media_type.trim().parse::<Mime>().ok());
        let essence = declared.as_ref().map_or("", Mime::essence_str);
        let by_start =
            FORMATS.iter().find(|(_, at, start)| bytes.get(*at..).is_some_and(|rest| rest.starts_with(start)));
        let by_name = || FORMATS.iter().find(|(known, ..)| *known == essence);
        if let Some((media_type, ..)) = by_start.filter(|_| !essence.starts_with("text/")).or_else(by_name) {
            return Self::Media(Media { name: abridge(name.unwrap_or("a file"), 100), media_type, bytes });
        }
        let charset = declared.as_ref().and_then(|declared| declared.get_param(mime::CHARSET));
        let encoding = charset.and_then(|charset| Encoding::for_label(charset.as_str().as_bytes()));
        let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
        match (text.filter(|text| !text.contains('\0')), name) {
            (None, _) => Self::Unread(format!(
                "{file}, which is no PDF, PNG, JPEG, GIF or WebP, nor text in {}",
                encoding.name()
            )),
            (Some(text), Some(_)) => Self::Text(format!("[{file}]\n{text}").into()),
            (Some(text), None) => Self::Text(text.into_owned().into()),
        }
    }
}

fn label(name: Option<&str>, media_type: &str) -> String {
    format!("{} ({})", abridge(name.unwrap_or("a file"), 100), abridge(media_type, 100))
}

impl Media<'_> {
    /// Whether it is a PDF, and not an image.
    pub fn is_document(&self) -> bool {
        self.media_type == PDF
    }

    /// Its name and its type.
    pub fn label(&self) -> String {
        label(Some(&self.name), self.media_type)
    }

    /// Roughly its tokens. Providers scale an image down, and read each page of a PDF as one.
    pub fn tokens(&self) -> usize {
        const IMAGE: usize = 1600;
        const BYTES_PER_PAGE: usize = 50_000;
        IMAGE * if self.is_document() { 1 + self.bytes.len() / BYTES_PER_PAGE } else { 1 }
    }
}

/// Twentieths of a token. No tokenizer is at hand, and they all spend more on digits, capitals and other scripts.
fn weight(byte: u8) -> usize {
    match byte {
        b'a'..=b'z' | b' ' => 5,
        b'0'..=b'9' => 15,
        0x80.. => 8,
        _ => 11,
    }
}

/// Roughly the tokens of a text, erring high.
pub fn estimate_tokens(text: &str) -> usize {
    text.bytes().map(weight).sum::<usize>().div_ceil(20)
}

/// The longest start of a text that has at most this many tokens.
pub fn within_tokens(text: &str, tokens: usize) -> &str {
    let mut left = tokens.saturating_mul(20);
    let end = text.bytes().position(|byte| left.checked_sub(weight(byte)).map(|rest| left = rest).is_none());
    &text[..text.floor_char_boundary(end.unwrap_or(text.len()))]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(media_type: &str, bytes: &[u8]) -> String {
        match Piece::of_file(None, media_type, bytes.into()) {
            Piece::Text(text) => text.into(),
            Piece::Media(media) => media.media_type.into(),
            Piece::Unread(_) => "unread".into(),
        }
    }

    #[test]
    fn a_file_is_read_by_what_it_holds() {
        for (media_type, bytes, expected) in [
            ("application/yaml", &b"a: 1"[..], "a: 1"),
            ("application/json; charset=utf-8", b"\xef\xbb\xbf{}", "{}"),
            ("text/csv; charset=\"ISO-8859-1\"", b"caf\xe9", "café"),
            ("", b"\xff\xfea\0b\0", "ab"),
            ("text/csv", b"caf\xe9", "unread"),
            ("application/zip", b"PK\x03\x04\0", "unread"),
            ("image/png", b"\xff\xd8\xff\xe0", "image/jpeg"),
            ("application/octet-stream", b"%PDF-1.7", PDF),
            ("text/plain", b"GIF89a is a format", "GIF89a is a format"),
        ] {
            assert_eq!(read(media_type, bytes), expected, "{media_type}");
        }
    }

    #[test]
    fn a_text_is_cut_on_a_character_within_its_tokens() {
        let text = "Grüße, 世界 123. ".repeat(9);
        for tokens in 0..estimate_tokens(&text) {
            let start = within_tokens(&text, tokens);
            assert!((tokens.saturating_sub(2)..=tokens).contains(&estimate_tokens(start)));
        }
        assert_eq!(within_tokens(&text, estimate_tokens(&text)), text);
    }
}
