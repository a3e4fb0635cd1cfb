//! WASI 0.2. It is always linked, and has nothing behind it but what was granted. Sockets are never granted.

mod ambient;
mod files;
mod http;
mod polls;
mod prints;

use tracing::Level;
use wasmtime::component::{Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use self::{http::Outbound, prints::Prints};
use crate::guest::Guest;

/// Open files, streams and requests of one instance.
const MAX_RESOURCES: usize = 512;

pub(crate) struct Wasi {
    context: WasiCtx,
    http: WasiHttpCtx,
    outbound: Outbound,
    table: ResourceTable,
}

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    files::wrap(linker)?;
    polls::wrap(linker)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl Wasi {
    fn new(guest: &Guest) -> Box<Self> {
        let mut builder = WasiCtx::builder();
        builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        builder.envs(&guest.confinement.env).max_random_size(crate::guest::MAX_RANDOM as u64);
        ambient::provide(&mut builder, &guest.host);
        builder.stdout(Prints::new(guest.log.clone(), Level::INFO)).stderr(Prints::new(guest.log.clone(), Level::WARN));
        files::preopen(&mut builder, guest);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Box::new(Self { context: builder.build(), http: WasiHttpCtx::new(), outbound: Outbound::new(guest), table })
    }
}

impl Guest {
    fn wasi(&mut self) -> &mut Wasi {
        let wasi = self.wasi.take().unwrap_or_else(|| Wasi::new(self));
        self.wasi.insert(wasi)
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { context, table, .. } = self.wasi();
        WasiCtxView { ctx: context, table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Wasi { http, outbound, table, .. } = self.wasi();
        WasiHttpCtxView { hooks: outbound, table, ctx: http }
    }
}
