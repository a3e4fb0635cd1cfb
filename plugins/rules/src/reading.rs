//! The ways in which a tool may read a path or a URL. A call is judged under each, and gets the strictest action.

use icu_normalizer::ComposingNormalizerBorrowed;
use percent_encoding::percent_decode_str;
use url::{Position, Url};
use wildmatch::WildMatch;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// As it is written.
    Literal,
    /// As the standards have it: with no `.` or `..`, and a URL with its plain scheme, host and port.
    Plain,
    /// As the most forgiving server has it: in either case, with accents composed, and `\` for `/`.
    /// Behind proxies, its escapes may have been decoded several times.
    Lenient { decodings: usize },
}

impl Reading {
    pub const ALL: [Self; 6] = [
        Self::Literal,
        Self::Plain,
        Self::Lenient { decodings: 0 },
        Self::Lenient { decodings: 1 },
        Self::Lenient { decodings: 2 },
        Self::Lenient { decodings: 3 },
    ];

    pub fn is_lenient(self) -> bool {
        matches!(self, Self::Lenient { .. })
    }

    /// Whether the text is surely one that the pattern allows. A `*` in a URL's host stands for no part of its path.
    pub fn is_within(self, text: &str, pattern: &str) -> bool {
        if reads_one_way(text) && reads_one_way(pattern) {
            return matches(pattern, text);
        }
        let (forms, patterns) = self.forms(text, pattern);
        let fits = |pattern: &str, form: &str| match (origin_and_rest(pattern), origin_and_rest(form)) {
            (Some(pattern), Some(url)) => matches(pattern.0, url.0) && matches(pattern.1, url.1),
            (None, Some((origin, _))) if pattern.contains("://") && !pattern.ends_with('*') => {
                matches(pattern, origin) && matches(pattern, form)
            }
            _ => matches(pattern, form),
        };
        patterns.iter().any(|pattern| forms.iter().any(|form| fits(pattern, form)))
    }

    /// Whether the text may be one that the pattern stops. What folder a relative path starts from is not known.
    pub fn may_be_within(self, text: &str, pattern: &str) -> bool {
        if reads_one_way(text) && reads_one_way(pattern) {
            return matches(pattern, text);
        }
        let (forms, patterns) = self.forms(if self.is_lenient() { text.trim() } else { text }, pattern);
        let fits = |pattern: &str, form: &str| {
            let is_its_folder = || pattern.strip_suffix("/*").is_some_and(|folder| matches(folder, form));
            matches(pattern, form) || (self.is_lenient() && (is_its_folder() || meet_in_some_folder(pattern, form)))
        };
        patterns.iter().any(|pattern| forms.iter().any(|form| fits(pattern, form)))
    }

    /// The text, a folder both with and without its last slash; and the pattern, as written and as read.
    fn forms(self, text: &str, pattern: &str) -> (Vec<String>, [String; 2]) {
        let (mut read, mut patterns) = (self.read(text), [pattern.to_owned(), self.read(pattern)]);
        if self.is_lenient() && (read.contains('/') || patterns[1].contains('/')) {
            read = read.to_lowercase();
            patterns = patterns.map(|pattern| pattern.to_lowercase());
        }
        let without_slash = read.strip_suffix('/').filter(|_| self != Self::Literal).map(String::from);
        (without_slash.into_iter().chain([read]).collect(), patterns)
    }

    fn read(self, text: &str) -> String {
        if self == Self::Literal {
            return text.into();
        }
        let url = Url::parse(text).ok().filter(|url| url.has_host() || url.scheme() == "file");
        match (self, url) {
            (Self::Lenient { decodings }, Some(url)) if url.scheme() == "file" => {
                lenient_path(&decoded(url.path(), decodings))
            }
            (Self::Lenient { decodings }, Some(url)) => {
                let query = decoded(url.query().unwrap_or_default(), decodings);
                address(&url, &lenient_path(&decoded(url.path(), decodings)), &query)
            }
            (Self::Lenient { decodings }, None) => lenient_path(&decoded(text, decodings)),
            (_, Some(url)) => address(&url, url.path(), url.query().unwrap_or_default()),
            (_, None) => plain_path(text),
        }
    }
}

/// Whether every reading leaves it as it is: it has nothing of a path, a URL or an escape.
fn reads_one_way(text: &str) -> bool {
    let is_plain = |byte: u8| (byte.is_ascii_graphic() || byte == b' ') && !b"/\\%:;".contains(&byte);
    text.bytes().all(is_plain) && !text.starts_with(' ') && !text.ends_with(' ')
}

fn matches(pattern: &str, text: &str) -> bool {
    WildMatch::new(pattern).matches(text)
}

/// The URL with this path and query, and without what has no say in where it leads: a login, a fragment, a host's last dot.
fn address(url: &Url, path: &str, query: &str) -> String {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.').to_lowercase();
    let port = &url[Position::AfterHost..Position::AfterPort];
    format!("{}://{host}{port}{path}{}{query}", url.scheme(), if query.is_empty() { "" } else { "?" })
}

fn origin_and_rest(url: &str) -> Option<(&str, &str)> {
    let host = url.find("://")? + "://".len();
    Some(url.split_at(host + url[host..].find('/')?))
}

/// The path with no empty, `.` or `..` segment, but for those by which a relative one climbs out of its folder.
fn plain_path(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            ".." if is_absolute => {}
            segment => segments.push(segment),
        }
    }
    let names_folder = !segments.is_empty() && ["/", "/.", "/.."].iter().any(|end| path.ends_with(end));
    match segments.join("/") {
        joined if joined.is_empty() && !is_absolute && !path.is_empty() => ".".into(),
        joined => format!("{}{joined}{}", if is_absolute { "/" } else { "" }, if names_folder { "/" } else { "" }),
    }
}

fn decoded(text: &str, times: usize) -> String {
    let decode = |text: String, _| percent_decode_str(&text).decode_utf8_lossy().into_owned();
    ComposingNormalizerBorrowed::new_nfc().normalize(&(0..times).fold(text.to_owned(), decode)).into_owned()
}

fn lenient_path(path: &str) -> String {
    // C ends a string at a zero, and Java's servers take `..;x` for `..`.
    let path = path.split('\0').next().unwrap_or_default();
    let path = if path.contains(['/', '\\']) { path.trim() } else { path };
    let segments = path.split(['/', '\\']).map(|segment| if segment.starts_with("..;") { ".." } else { segment });
    plain_path(&segments.collect::<Vec<_>>().join("/"))
}

/// Whether a path fits a pattern of paths, if the one of them that is relative starts from the right folder.
fn meet_in_some_folder(pattern: &str, path: &str) -> bool {
    if !pattern.contains('/') || pattern.contains("://") || path.contains("://") {
        return false;
    }
    let names_something = |pattern: &&str| pattern.contains(|c| !matches!(c, '*' | '?' | '/'));
    let climbs = path.starts_with("../") || path.starts_with("~/");
    match (relative(pattern), relative(path)) {
        (None, None) => false,
        (Some(pattern), None) => ends(path).any(|end| matches(pattern, end)),
        (None, Some(path)) => ends(pattern).filter(names_something).any(|end| matches(end, path)),
        (Some(pattern), Some(path)) => {
            // One that climbs out may come back in through any folder.
            matches(pattern, path)
                || matches(pattern, &format!("/{path}"))
                || (climbs && ends(path).any(|end| matches(pattern, end)))
        }
    }
}

/// What a relative path names below the folder that it starts from or climbs to.
fn relative(path: &str) -> Option<&str> {
    let has_drive = path.get(1..3) == Some(":/");
    (!path.starts_with('/') && !has_drive).then(|| path.trim_start_matches("~/").trim_start_matches("../"))
}

/// What follows each slash.
fn ends(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[slash + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reading_changes_a_text_that_is_said_to_read_one_way() {
        let letters = || (0..=0x7f).map(char::from).chain(['\u{301}', '\u{a0}']);
        let pairs = letters().flat_map(|first| letters().map(move |second| format!("{first}{second}")));
        let texts = pairs.flat_map(|pair| [format!("{pair}41"), format!("..{pair}"), format!("file{pair}"), pair]);
        let plain: Vec<_> = texts.filter(|text| reads_one_way(text)).collect();
        assert!(plain.contains(&"..".to_owned()));
        for text in &plain {
            for reading in Reading::ALL {
                assert_eq!(&reading.read(text), text);
            }
        }
    }
}
