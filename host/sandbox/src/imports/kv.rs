use sandgate_core::{Blob, HostReply, KvRequest, Request};

use super::Served;
use crate::{bindings::kv, guest::Guest};

impl kv::Host for Guest {
    async fn get(&mut self, key: String) -> Served<Option<Vec<u8>>> {
        serve!(self, Ok(Request::Kv(KvRequest::Get { key })), HostReply::Bytes(value) => value.map(|value| value.0))
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> Served<()> {
        serve!(self, Ok(Request::Kv(KvRequest::Set { key, value: Blob(value) })), HostReply::Done => ())
    }

    async fn swap(&mut self, key: String, expected: Option<Vec<u8>>, value: Vec<u8>) -> Served<bool> {
        let (expected, value) = (expected.map(Blob), Blob(value));
        serve!(self, Ok(Request::Kv(KvRequest::Swap { key, expected, value })), HostReply::Flag(wrote) => wrote)
    }

    async fn remove(&mut self, key: String) -> Served<()> {
        serve!(self, Ok(Request::Kv(KvRequest::Remove { key })), HostReply::Done => ())
    }

    async fn keys(&mut self, prefix: String, after: Option<String>, limit: u32) -> Served<Vec<String>> {
        serve!(self, Ok(Request::Kv(KvRequest::Keys { prefix, after, limit })), HostReply::Keys(keys) => keys)
    }
}
