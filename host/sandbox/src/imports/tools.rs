use sandgate_core::{HostReply, Request};

use super::Served;
use crate::{
    bindings::{tools, types},
    convert::{Lift, lower_outcome},
    guest::Guest,
};

impl tools::Host for Guest {
    async fn list_tools(&mut self) -> wasmtime::Result<Vec<types::Tool>> {
        serve_or_trap!(self, Request::ListTools, HostReply::Tools(tools) => tools.iter().map(Into::into).collect())
    }

    async fn call(&mut self, call: types::ToolCall) -> Served<types::Content> {
        serve!(self, call.lift().map(Request::Call), HostReply::Content(content) => content.into())
    }

    async fn call_all(
        &mut self,
        calls: Vec<types::ToolCall>,
    ) -> wasmtime::Result<Vec<Result<types::Content, types::Failure>>> {
        let count = calls.len();
        let served: Served<Vec<_>> = serve!(self, calls.lift().map(Request::CallAll), HostReply::Outcomes(all) => all.into_iter().map(lower_outcome).collect());
        // When the batch as a whole is refused, none of it has run.
        Ok(served?.unwrap_or_else(|failure| vec![Err(failure); count]))
    }
}
