//! WASI with nothing behind it, for the floor.

use axum::http::{Request, Response};
use wasmtime::component::{Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

#[derive(Default)]
pub(crate) struct Wasi {
    /// Made on first use, so that a guest without WASI does not pay for it.
    context: Option<WasiCtx>,
    http: Option<WasiHttpCtx>,
    table: ResourceTable,
    offline: Offline,
}

#[derive(Default)]
struct Offline;

pub(crate) fn link(linker: &mut Linker<Wasi>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_sync(linker)
}

impl WasiView for Wasi {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: self.context.get_or_insert_with(|| WasiCtx::builder().build()), table: &mut self.table }
    }
}

impl WasiHttpView for Wasi {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Self { http, table, offline, .. } = self;
        WasiHttpCtxView { hooks: offline, table, ctx: http.get_or_insert_with(WasiHttpCtx::new) }
    }
}

impl WasiHttpHooks for Offline {
    fn send_request(
        &mut self,
        _: Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}
