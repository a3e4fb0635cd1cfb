//! Granted folders. Wasmtime resolves every path beneath its folder, so neither `..` nor a link leads out.

use sandgate_core::abridge;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::{
    FsPerms, WasiCtxBuilder,
    filesystem::WasiFilesystemView,
    p2::bindings::filesystem::types::{
        Descriptor, DescriptorFlags, ErrorCode, HostDescriptor, NewTimestamp, OpenFlags, PathFlags,
    },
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

/// Wraps each function that opens or changes something. No journal can hold that, so the host is told first.
pub(super) fn wrap(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    type Folder = Resource<Descriptor>;
    let mut interface = linker.instance(INTERFACE)?;
    macro_rules! wrap {
        ($($name:literal => $method:ident($($argument:ident: $kind:ty),*) at $path:ident;)*) => {$(
            interface.func_wrap_async(concat!("[method]descriptor.", $name), |mut store, ($($argument,)*): ($($kind,)*)| {
                Box::new(async move {
                    let (guest, shown) = (store.data_mut(), abridge(&$path, 100));
                    if !guest.confinement.folders.is_empty() {
                        guest.host.clone().leave_journal("used WASI files").await;
                    }
                    let done = match guest.filesystem().$method($($argument),*).await {
                        Ok(value) => Ok(value),
                        Err(error) => Err(error.downcast()?),
                    };
                    if let Err(ErrorCode::NoEntry | ErrorCode::NotPermitted | ErrorCode::Access | ErrorCode::ReadOnly) = done {
                        guest.log.refused(refusal(guest, &shown));
                    }
                    Ok((done,))
                })
            })?;
        )*};
    }
    wrap! {
        "open-at" => open_at(folder: Folder, follow: PathFlags, path: String, how: OpenFlags, flags: DescriptorFlags) at path;
        "create-directory-at" => create_directory_at(folder: Folder, path: String) at path;
        "remove-directory-at" => remove_directory_at(folder: Folder, path: String) at path;
        "unlink-file-at" => unlink_file_at(folder: Folder, path: String) at path;
        "rename-at" => rename_at(folder: Folder, path: String, to: Folder, new: String) at path;
        "link-at" => link_at(folder: Folder, follow: PathFlags, path: String, to: Folder, new: String) at path;
        "symlink-at" => symlink_at(folder: Folder, target: String, path: String) at path;
        "set-times-at" => set_times_at(folder: Folder, follow: PathFlags, path: String, read: NewTimestamp, changed: NewTimestamp) at path;
    }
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
