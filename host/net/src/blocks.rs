//! Text for a peer, in blocks. Equal blocks are one copy, so a large answer that many are slow to read costs its size once.

use std::{
    collections::HashMap,
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    io,
    sync::{Arc, LazyLock, Weak},
};

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use parking_lot::Mutex;
use sandgate_core::insert_weak;

const BLOCK: usize = 64 << 10;

/// The blocks that are on their way to anyone, by their hash.
static UNDER_WAY: LazyLock<Mutex<HashMap<u64, Weak<Vec<u8>>>>> = LazyLock::new(Mutex::default);
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// Some text. As a response, it is JSON.
pub struct Blocks {
    full: Vec<Bytes>,
    rest: Vec<u8>,
}

impl Blocks {
    /// A value's JSON, on one line.
    pub fn json(value: &impl serde::Serialize) -> Self {
        let mut blocks = Self { full: Vec::new(), rest: Vec::with_capacity(512) };
        // Neither the writer nor the serializer of anything that we send can fail.
        drop(serde_json::to_writer(&mut blocks, value));
        if !blocks.full.is_empty() {
            blocks.full.push(shared(&std::mem::take(&mut blocks.rest)));
        }
        blocks
    }

    /// The text between these two. Its blocks stay as they are, and so stay shared.
    #[must_use]
    pub fn between(mut self, before: &str, after: &str) -> Self {
        if self.full.is_empty() {
            self.rest.splice(..0, before.bytes());
        } else {
            self.full.insert(0, Bytes::copy_from_slice(before.as_bytes()));
        }
        self.rest.extend_from_slice(after.as_bytes());
        self
    }

    pub(crate) fn into_chunks(self) -> impl Iterator<Item = Result<Bytes, Infallible>> {
        self.full.into_iter().chain([self.rest.into()]).map(Ok)
    }
}

impl From<String> for Blocks {
    fn from(text: String) -> Self {
        Self { full: Vec::new(), rest: text.into() }
    }
}

impl io::Write for Blocks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(BLOCK - self.rest.len());
        self.rest.extend_from_slice(&bytes[..taken]);
        if self.rest.len() == BLOCK {
            self.full.push(shared(&self.rest));
            self.rest.clear();
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl IntoResponse for Blocks {
    fn into_response(self) -> Response {
        let json = [(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))];
        if self.full.is_empty() {
            return (json, Body::from(self.rest)).into_response();
        }
        let length = self.full.iter().map(Bytes::len).sum::<usize>() + self.rest.len();
        let body = Body::from_stream(futures::stream::iter(self.into_chunks()));
        (json, [(header::CONTENT_LENGTH, length)], body).into_response()
    }
}

fn shared(bytes: &[u8]) -> Bytes {
    struct Block(Arc<Vec<u8>>);
    impl AsRef<[u8]> for Block {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    let hash = HASHER.hash_one(bytes);
    let mut all = UNDER_WAY.lock();
    let block = all.get(&hash).and_then(Weak::upgrade).filter(|known| **known == bytes).unwrap_or_else(|| {
        let block = Arc::new(bytes.to_vec());
        insert_weak(&mut all, hash, &block);
        block
    });
    Bytes::from_owner(Block(block))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(blocks: Blocks) -> String {
        String::from_utf8(blocks.into_chunks().flatten().flatten().collect()).unwrap()
    }

    #[test]
    fn an_answer_and_a_longer_one_share_their_start_whatever_is_around_them() {
        let long: String = (0..100_000).map(|number| format!("{number}é ")).collect();
        let start = &long[..long.floor_char_boundary(3 * BLOCK + 10)];
        let (one, other) = (Blocks::json(&start).between("[1,", "]"), Blocks::json(&long).between("[1000,", "]"));
        for place in 1..=3 {
            assert_eq!(one.full[place].as_ptr(), other.full[place].as_ptr());
        }
        assert_eq!(text(one), format!("[1,\"{start}\"]"));
        assert_eq!(text(other), format!("[1000,\"{long}\"]"));
    }

    #[test]
    fn a_small_one_is_one_chunk() {
        let blocks = Blocks::json(&"a\nb").between("[", "]");
        assert!(blocks.full.is_empty());
        assert_eq!(text(blocks), r#"["a\nb"]"#);
    }
}
