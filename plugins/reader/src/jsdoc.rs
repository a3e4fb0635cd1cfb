//! Doc comments: a description, and tags such as `@param {type} [name=default] text`.

use oxc_ast::ast::{Comment, Program};

/// The keywords of JSON Schema that are tags too.
pub const NUMBER_TAGS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
pub const TEXT_TAGS: [&str; 2] = ["pattern", "format"];

#[derive(Clone, Default)]
pub struct Doc {
    pub description: String,
    pub tags: Vec<Tag>,
}

#[derive(Clone)]
pub struct Tag {
    pub name: String,
    pub text: String,
}

/// What `@param`, `@property` and `@typedef` say.
pub struct Named<'a> {
    pub written_type: Option<&'a str>,
    pub name: &'a str,
    pub is_optional: bool,
    pub description: &'a str,
}

impl Doc {
    pub fn all(program: &Program<'_>) -> impl Iterator<Item = Self> {
        program.comments.iter().filter_map(|comment| Self::of(program, comment))
    }

    /// The doc comment of what begins at this offset.
    pub fn before(program: &Program<'_>, offset: u32) -> Self {
        let earlier = &program.comments[..program.comments.partition_point(|comment| comment.span.start < offset)];
        let mut end = offset;
        let mut adjacent = earlier.iter().rev().take_while(|comment| {
            let gap = &program.source_text[comment.span.end as usize..end as usize];
            end = comment.span.start;
            gap.trim().is_empty()
        });
        adjacent.find_map(|comment| Self::of(program, comment)).unwrap_or_default()
    }

    fn of(program: &Program<'_>, comment: &Comment) -> Option<Self> {
        let inside = comment.span.source_text(program.source_text).strip_prefix("/**")?.strip_suffix("*/")?;
        fn unstarred(line: &str) -> &str {
            let rest = line.trim_start().strip_prefix('*');
            rest.map_or(line.trim_start(), |rest| rest.strip_prefix(' ').unwrap_or(rest)).trim_end()
        }
        let text = inside.lines().map(unstarred).collect::<Vec<_>>().join("\n");
        let mut pieces = split_at_tags(&text).into_iter();
        let description = pieces.next()?.trim().into();
        let tag = |piece: &str| {
            let (name, text) = piece.split_at(piece.find(|c: char| !c.is_alphanumeric()).unwrap_or(piece.len()));
            Tag { name: name.into(), text: text.trim().into() }
        };
        Some(Self { description, tags: pieces.map(tag).collect() })
    }

    pub fn tag(&self, name: &str) -> Option<&Tag> {
        self.tags.iter().find(|tag| tag.name.eq_ignore_ascii_case(name))
    }

    pub fn parameters(&self) -> Vec<Named<'_>> {
        self.tags.iter().filter(|tag| ["param", "arg", "argument"].contains(&&*tag.name)).map(Tag::named).collect()
    }
}

/// Whether the text starts with a tag that means something here.
fn is_known(text: &str) -> bool {
    let name = text.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let own = ["param", "returns", "return", "type", "typedef", "property", "prop", "name", "readOnly", "idempotent"];
    own.iter().chain(&NUMBER_TAGS).chain(&TEXT_TAGS).any(|known| known.eq_ignore_ascii_case(name))
}

/// A tag begins with an `@` that starts a line. Within a line it must be known, since `@alice` is none.
fn split_at_tags(text: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, mark) in text.match_indices(['@', '`']) {
        let starts_word = text[..at].chars().next_back().is_none_or(char::is_whitespace);
        if mark == "`" {
            is_quoted = !is_quoted;
        } else if starts_word
            && text[at + 1..].starts_with(char::is_alphabetic)
            && (at == 0 || text[..at].ends_with('\n') || (!is_quoted && is_known(&text[at + 1..])))
        {
            pieces.push(&text[start..at]);
            (start, is_quoted) = (at + 1, false);
        }
    }
    pieces.push(&text[start..]);
    pieces
}

impl Tag {
    pub fn number(&self) -> Option<sandgate_sdk::serde_json::Number> {
        self.text.split_whitespace().next()?.parse().ok()
    }

    pub fn named(&self) -> Named<'_> {
        let (written_type, rest) =
            bracketed(&self.text, '{', '}').map_or((None, &*self.text), |(it, rest)| (Some(it), rest));
        let (name, rest, is_bracketed) = match bracketed(rest, '[', ']') {
            Some((inside, rest)) => (inside.split('=').next().unwrap_or(inside).trim(), rest, true),
            None => rest
                .split_once(char::is_whitespace)
                .map_or((rest, "", false), |(name, rest)| (name, rest.trim(), false)),
        };
        // `@param name {type}` is allowed too.
        let (written_type, rest) = match bracketed(rest, '{', '}') {
            Some((late, rest)) if written_type.is_none() && !late.starts_with('@') => (Some(late), rest),
            _ => (written_type, rest),
        };
        Named {
            is_optional: is_bracketed || written_type.is_some_and(|written| written.ends_with('=')),
            written_type: written_type.map(|written| written.trim_end_matches('=')),
            name,
            description: rest.strip_prefix("- ").unwrap_or(rest),
        }
    }
}

/// What is inside the brackets that the text starts with, and what follows them.
fn bracketed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(open)?;
    let mut depth = 1;
    let end = inside.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    })?;
    Some((inside[..end].trim(), inside[end + 1..].trim()))
}
