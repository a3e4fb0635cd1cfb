//! Linux: Landlock for files, seccomp for the rest, and a mount namespace where there is one to be had.
//!
//! Each part is made ready in the gateway, and entered by the child between `fork` and `exec`. There it may make only
//! system calls: another thread may have held the allocator's lock at the fork.
#![allow(unsafe_code, reason = "the kernel's interfaces for this have no safe wrappers")]

mod files;
mod filter;
mod masks;
mod supervisor;

use std::{
    io::{self, Read},
    os::unix::net::UnixStream,
    path::Path,
};

use rustix::thread::CapabilitySet;
use sandgate_core::Result;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::masks::are_possible as hides_later_files;
use self::{files::Files, filter::Filters, masks::Masks, supervisor::Supervisor};
use crate::{
    Process, Program, cannot_enforce,
    group::Group,
    plan::{Plan, Protected, with_names},
    program::{Environment, inherited},
    temporary::Temporary,
};

/// What lets root get past the rest.
const OVERRIDING: CapabilitySet = CapabilitySet::SYS_ADMIN
    .union(CapabilitySet::SYS_PTRACE)
    .union(CapabilitySet::SYS_MODULE)
    .union(CapabilitySet::SYS_RAWIO)
    .union(CapabilitySet::DAC_READ_SEARCH)
    .union(CapabilitySet::PERFMON)
    .union(CapabilitySet::BPF);

/// Starts a program that has all but the gateway. `folder` is its own, within a protected one.
pub(crate) fn start_apart(program: &Program, protected: &Protected, folder: &Path) -> Result<Process> {
    let (paths, mut env) = (protected.lock().clone(), inherited());
    let masks = masks::are_possible().then(|| Masks::new(&paths, folder));
    // With no masks, the usual temporary folder takes no new files if a protected one lies below it.
    let hidden = if masks.is_some() { Vec::new() } else { with_names(&paths) };
    let is_closed = hidden.iter().any(|path| path.starts_with(std::env::temp_dir()));
    let temporary = is_closed.then(|| Temporary::new(folder)).transpose()?;
    env.extend(temporary.as_ref().map(|folder| ("TMPDIR".into(), folder.path().into())));
    if masks.is_none() {
        make_room_for_runners();
    }
    let files = Files::all_but(&hidden, temporary.as_ref().map(Temporary::path))?;
    let (filters, seen) = (Filters::apart().map_err(cannot_enforce)?, masks::identities(&paths));

    let mut command = program.command(env);
    let enter = move || {
        masks.as_ref().map_or(Ok(()), Masks::enter)?;
        give_up(OVERRIDING)?;
        files.enter()?;
        filters.enter(None)
    };
    // SAFETY: it makes only system calls, on what was made ready above.
    unsafe { command.pre_exec(enter) };
    let mut process = program.spawn(command, Group::new()?)?;
    if let Some(keeping) =
        process.child.id().filter(|_| masks::are_possible()).and_then(|id| masks::keep(id, protected.clone(), seen))
    {
        process.companions.push(Box::new(AbortOnDropHandle::new(tokio::spawn(keeping))));
    }
    process.companions.push(Box::new(temporary));
    Ok(process)
}

/// Starts a program that has only what the plan gives it.
pub(crate) fn start_within(program: &Program, mut env: Environment, plan: Plan) -> Result<Process> {
    // It has no UDP, so glibc must ask for names over TCP. Only a program that does without glibc is told of a proxy,
    // which some clients would use wrongly.
    env.extend([("RES_OPTIONS", "use-vc"), ("LOCALDOMAIN", ".")].map(|(name, value)| (name.into(), value.into())));
    if cfg!(not(target_env = "gnu")) || lacks_glibc(&program.path) {
        env.extend(
            ["HTTPS_PROXY", "https_proxy"].map(|name| (name.into(), format!("http://{}", supervisor::PROXY).into())),
        );
    }
    let (files, group) = (Files::only(&plan)?, Group::new()?);
    let filters = Filters::within(files.abi).map_err(cannot_enforce)?;
    let (ours, theirs) = UnixStream::pair().map_err(cannot_enforce)?;
    let supervisor = Supervisor::new(plan, group.id());

    let mut command = program.command(env);
    let enter = move || {
        // Root keeps only the right to use a granted folder that another user owns.
        give_up(CapabilitySet::all().difference(CapabilitySet::DAC_OVERRIDE))?;
        files.enter()?;
        filters.enter(Some(&theirs))
    };
    // SAFETY: it makes only system calls, on what was made ready above.
    unsafe { command.pre_exec(enter) };
    let process = program.spawn(command, group)?;
    supervisor.start(&ours).map_err(cannot_enforce)?;
    Ok(process)
}

/// Whether it is machine code that does not name glibc's loader, as Go's programs often are.
fn lacks_glibc(program: &Path) -> bool {
    let mut start = [0; 4096];
    let is_read =
        program.is_file() && std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && start.starts_with(b"\x7fELF") && !String::from_utf8_lossy(&start).contains("/ld-linux")
}

/// Gives up these capabilities, and the means to gain any.
fn give_up(unwanted: CapabilitySet) -> io::Result<()> {
    let mut sets = rustix::thread::capabilities(None)?;
    [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable].into_iter().for_each(|set| set.remove(unwanted));
    rustix::thread::set_capabilities(None, sets)?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}

/// `npx` and `uvx` could not make their folders in a home that holds a protected one. They say so if this fails.
fn make_room_for_runners() {
    for home in std::env::home_dir().iter() {
        for folder in [".npm", ".cache/uv", ".local/share/uv"] {
            drop(std::fs::create_dir_all(home.join(folder)));
        }
    }
}

/// The result of a raw system call.
fn checked(returned: libc::c_long) -> io::Result<libc::c_long> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
