//! The server. Each binding reads a request into a method and its JSON parameters, and writes the reply in its own way.

mod card;
mod error;
mod grpc;
mod methods;
mod push;
mod request;
mod rest;
mod rpc;
mod skills;
mod stream;

use std::sync::Arc;

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::Response,
};
use futures::stream::BoxStream;
use sandgate_core::{Agent, Caller, Failure, Following, abridge};
use serde_json::Value;

pub use self::{
    card::{Card, card},
    grpc::grpc,
    push::push_request,
    rest::rest,
    rpc::rpc,
};
pub(crate) use self::{error::RpcError, methods::claim_agent_id, request::Request};
use crate::{
    Binding,
    wire::{Version, errors::Code},
};

/// One HTTP request to one agent.
pub struct Visit {
    /// The agent.
    pub agent: Arc<dyn Agent>,
    /// The agent's name, if the request gave one.
    pub tenant: Option<String>,
    /// The authenticated caller.
    pub caller: Caller,
    /// The request's path.
    pub path: String,
    /// Its `A2A-Version`, from the header or the query.
    pub version: Option<String>,
    /// The gateway that it came to.
    pub site: Box<dyn Site>,
}

/// A gateway, as one request found it.
pub trait Site: Send + Sync {
    /// The URL at which the peer can reach it.
    fn url(&self) -> String;

    /// Whether a caller must have a key or a token.
    fn needs_key(&self) -> bool;

    /// The issuer whose tokens it takes, and the scopes to ask that for.
    fn issuer(&self) -> Option<(String, Vec<String>)>;

    /// One of its agents.
    fn agent(&self, name: &str) -> Option<Arc<dyn Agent>>;
}

/// A result, or a stream of them.
pub(crate) enum MethodResult {
    One(Value),
    Many(BoxStream<'static, Value>),
}

impl Visit {
    fn require_spoken(&self) -> Result<(), RpcError> {
        let asked = self.version.as_deref().unwrap_or_default();
        let mut numbers = asked.trim().split('.');
        match (numbers.next(), numbers.next()) {
            (Some(""), None) | (Some("1"), None | Some("0")) | (Some("0"), Some("1" | "2" | "3")) => Ok(()),
            _ => Err(RpcError::new(
                Code::Version,
                format!("this agent speaks A2A 1.0 and 0.1 to 0.3, not {:?}", abridge(asked, 20)),
            )),
        }
    }

    fn turn_to(&mut self, tenant: &str) -> Result<(), RpcError> {
        let unknown = || RpcError::invalid_params(format!("there is no tenant {:?}", abridge(tenant, 100)));
        (self.agent, self.tenant) = (self.site.agent(tenant).ok_or_else(unknown)?, Some(tenant.into()));
        Ok(())
    }
}

/// A request that the gateway turns away before it is read, in the form that the binding's clients understand.
pub fn refusal(binding: Binding, status: StatusCode, failure: Failure) -> Response {
    let error = RpcError::internal(failure).with_status(status);
    match binding {
        Binding::JsonRpc => rpc::failure(&Value::Null, Version::V1, &error),
        Binding::Rest => rest::failure(&error),
        Binding::Grpc => grpc::status(&error).into_http(),
    }
}

/// A task and its events, as a stream has them in A2A 1.0.
pub fn task_events(following: Following) -> BoxStream<'static, Value> {
    stream::results(Version::V1, following)
}

/// Whether the request says that its body is something else than JSON. `curl -d` calls any body a form.
fn is_foreign(headers: &HeaderMap) -> bool {
    let media_type =
        headers.get(header::CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    media_type.is_some_and(|media_type| !media_type.contains("json") && !media_type.contains("form-urlencoded"))
}

fn parse(body: &[u8]) -> Result<Value, RpcError> {
    serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))
        .map_err(|error| RpcError::new(Code::Parse, format!("the body is not valid JSON: {error}")))
}
