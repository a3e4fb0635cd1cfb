use sandgate_core::{FailureKind, HostReply, Request};

use super::Served;
use crate::{
    bindings::{http, script, types},
    guest::Guest,
};

impl script::Host for Guest {
    async fn bytecode(&mut self) -> wasmtime::Result<Vec<u8>> {
        let missing = || FailureKind::Invalid.because("its script was stripped from it; build it again");
        Ok(self.script.as_ref().ok_or_else(missing)?.bytecode.clone())
    }

    async fn search_tools(&mut self, query: String) -> wasmtime::Result<Vec<types::Tool>> {
        serve_or_trap!(self, Request::SearchTools(query), HostReply::Tools(tools) => tools.iter().map(Into::into).collect())
    }

    async fn send_all(
        &mut self,
        requests: Vec<http::Request>,
    ) -> wasmtime::Result<Vec<Result<http::Response, types::Failure>>> {
        let replies = self.request_all(requests.into_iter().map(Into::into).collect()).await;
        let response = |reply| -> Served<_> { fit!(reply, HostReply::Http(response) => response.into()) };
        replies.into_iter().map(response).collect()
    }
}
