//! Granted folders. Wasmtime resolves every path beneath its folder, so neither `..` nor a link leads out.

use sandgate_core::abridge;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::{
    FsPerms, WasiCtxBuilder,
    filesystem::WasiFilesystemView,
    p2::bindings::filesystem::types::{Descriptor, DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags},
};

use crate::guest::Guest;

/// The name under which wasmtime-wasi links it. A test of a refused file notices when that changes.
const INTERFACE: &str = "wasi:filesystem/types@0.2.12";

pub(super) fn preopen(builder: &mut WasiCtxBuilder, guest: &Guest) {
    let folders = &guest.confinement.folders;
    for folder in folders {
        let permissions = if folder.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        if let Err(error) = builder.preopened_dir(&folder.path, &folder.name, permissions) {
            guest.log.refused(format!("its folder {} cannot be opened: {error}", folder.name));
        }
    }
    // A guest's libc refuses a path outside its folders by itself. With an empty root it asks us, and we can say why.
    if !folders.iter().any(|folder| matches!(folder.name.as_str(), "." | "./" | "/")) {
        drop(builder.preopened_dir(guest.sandbox.cache.empty_folder(), "/", FsPerms::ReadOnly));
    }
}

/// Wraps `open-at`, to note which grant a refused guest lacks.
pub(super) fn explain_refusals(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    type Arguments = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);
    linker.allow_shadowing(true).instance(INTERFACE)?.func_wrap_async(
        "[method]descriptor.open-at",
        |mut store, (folder, path_flags, path, open_flags, flags): Arguments| {
            Box::new(async move {
                let (guest, shown) = (store.data_mut(), abridge(&path, 100));
                let opened = match guest.filesystem().open_at(folder, path_flags, path, open_flags, flags).await {
                    Ok(file) => Ok(file),
                    Err(error) => Err(error.downcast()?),
                };
                if matches!(
                    opened,
                    Err(ErrorCode::NoEntry | ErrorCode::NotPermitted | ErrorCode::Access | ErrorCode::ReadOnly)
                ) {
                    guest.log.refused(refusal(guest, &shown));
                }
                Ok((opened,))
            })
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}

fn refusal(guest: &Guest, path: &str) -> String {
    let granted = |writable: bool| {
        let folders = guest.confinement.folders.iter().filter(|folder| folder.writable == writable);
        folders.map(|folder| folder.name.as_str()).collect::<Vec<_>>()
    };
    format!(
        "it could not open {path:?}, and has `allow.read = {:?}` and `allow.write = {:?}`",
        granted(false),
        granted(true)
    )
}
