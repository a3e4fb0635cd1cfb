//! A guest goes on while its `wasi:http` requests are in flight, and learns by polling which ended first. From its first
//! request on, the journal has what each poll found, and a replay finds the same.

use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::io::poll::{Host, HostPollable, Pollable};

use crate::guest::Guest;

/// The name under which wasmtime-wasi links it. A test of a replayed race notices when that changes.
const INTERFACE: &str = "wasi:io/poll@0.2.12";

pub(super) fn wrap(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut interface = linker.instance(INTERFACE)?;
    interface.func_wrap_async("poll", |mut store, (pollables,): (Vec<Resource<Pollable>>,)| {
        Box::new(async move { Ok((ready_among(store.data_mut(), pollables, true).await?,)) })
    })?;
    interface.func_wrap_async("[method]pollable.ready", |mut store, (pollable,): (Resource<Pollable>,)| {
        Box::new(async move { Ok((!ready_among(store.data_mut(), vec![pollable], false).await?.is_empty(),)) })
    })
}

async fn ready_among(
    guest: &mut Guest,
    mut pollables: Vec<Resource<Pollable>>,
    waits: bool,
) -> wasmtime::Result<Vec<u32>> {
    let journal = guest.wasi().outbound.is_used.then(|| guest.host.clone());
    let table = &mut guest.wasi().table;
    if let Some(ready) = journal.as_ref().and_then(|host| host.earlier_poll()) {
        for index in &ready {
            let pollable = pollables.get(*index as usize);
            let pollable =
                pollable.ok_or_else(|| wasmtime::format_err!("its replay waits for other things than it did"))?;
            table.block(Resource::new_borrow(pollable.rep())).await?;
        }
        return Ok(ready);
    }
    let ready = match waits {
        true => table.poll(pollables).await?,
        false => Vec::from_iter(table.ready(pollables.remove(0)).await?.then_some(0)),
    };
    journal.inspect(|host| host.polled(&ready));
    Ok(ready)
}
