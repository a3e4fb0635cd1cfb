//! The Landlock rules. Any rules also keep a process from tracing, or reading the memory of, one outside them.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};
use sandgate_core::Result;

use super::checked;
use crate::{cannot_enforce, plan::Plan};

pub(super) struct Files {
    ruleset: OwnedFd,
    /// The kernel's version of Landlock.
    pub(super) abi: i64,
}

/// The rights that are controlled. An older kernel has fewer, and the seccomp filter makes up for them.
const KNOWN: ABI = ABI::V5;

impl Files {
    pub(super) fn all_but(hidden: &[PathBuf], own: Option<&Path>) -> Result<Self> {
        Self::new(BitFlags::empty(), |rules| {
            grant(rules, Path::new("/"), AccessFs::from_all(KNOWN), hidden)?;
            own.map_or(Ok(()), |own| grant(rules, own, AccessFs::from_all(KNOWN), &[]))
        })
    }

    pub(super) fn only(plan: &Plan) -> Result<Self> {
        let (read, none) = (AccessFs::from_read(KNOWN), &Vec::new());
        let write = AccessFs::from_all(KNOWN) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
        let (Plan { protected, .. }, scopes) = (plan, Scope::from_all(ABI::V6));
        let all = [
            (&plan.read, read, protected),
            (&plan.write, write, protected),
            (&plan.own_read, read, none),
            (&plan.own_write, write, none),
        ];
        Self::new(scopes, |rules| {
            all.iter().try_for_each(|(paths, rights, hidden)| {
                paths.iter().try_for_each(|path| grant(rules, path, *rights, hidden))
            })
        })
    }

    fn new(
        scopes: BitFlags<Scope>,
        fill: impl FnOnce(&mut RulesetCreated) -> Result<(), RulesetError>,
    ) -> Result<Self> {
        const VERSION: u32 = 1;
        // SAFETY: with this flag it reads no memory.
        let abi = checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, VERSION) });
        let missing =
            || cannot_enforce("this kernel has no Landlock, which needs Linux 5.13 and `landlock` in its `lsm=` list");
        let abi = abi.map_err(|_| missing())?;
        let making = || {
            let ruleset = Ruleset::default().handle_access(AccessFs::from_all(KNOWN))?;
            let mut rules = if scopes.is_empty() { ruleset } else { ruleset.scope(scopes)? }.create()?;
            fill(&mut rules).map(|()| Option::<OwnedFd>::from(rules))
        };
        Ok(Self { ruleset: making().map_err(cannot_enforce)?.ok_or_else(missing)?, abi })
    }

    /// Runtimes read their own entry in `/proc`, which only the child can name.
    pub(super) fn enter(&self) -> io::Result<()> {
        #[repr(C, packed)]
        struct Beneath(u64, i32);
        const BENEATH: u32 = 1;
        let ruleset = self.ruleset.as_raw_fd();
        if let Ok(own) = rustix::fs::open(c"/proc/self", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            let rule = Beneath((AccessFs::ReadFile | AccessFs::ReadDir).bits(), own.as_raw_fd());
            // SAFETY: the rule has the kernel's layout, and outlives the call.
            checked(unsafe { libc::syscall(libc::SYS_landlock_add_rule, ruleset, BENEATH, &raw const rule, 0) })?;
        }
        // SAFETY: it reads no memory.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) }).map(drop)
    }
}

/// Landlock only allows. So a folder that holds something hidden is granted entry by entry, and takes no new ones.
fn grant(
    rules: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
    hidden: &[PathBuf],
) -> Result<(), RulesetError> {
    if hidden.iter().any(|hidden| path.starts_with(hidden)) {
        return Ok(());
    }
    // What has gone or cannot be reached is not granted, and a link's target has rules of its own.
    let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) else {
        return Ok(());
    };
    let own_rights = match rustix::fs::fstat(&file).map(|about| FileType::from_raw_mode(about.st_mode)) {
        Ok(FileType::Directory) if hidden.iter().any(|hidden| hidden.starts_with(path)) => {
            for entry in path.read_dir().into_iter().flatten().flatten() {
                grant(rules, &entry.path(), rights, hidden)?;
            }
            AccessFs::ReadDir.into()
        }
        Ok(FileType::Directory) => rights,
        Ok(FileType::Symlink) | Err(_) => return Ok(()),
        Ok(_) => rights & AccessFs::from_file(KNOWN),
    };
    rules.add_rule(PathBeneath::new(file, own_rights)).map(drop)
}
