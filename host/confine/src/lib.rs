//! Starts a program that nobody has vouched for, with no container and no root.
//!
//! A [`Confinement`] turns the operator's grants into a `plan` of folders and origins, which `linux` or `seatbelt` has
//! the kernel enforce. The program's connections end at a `relay` in the gateway. A `package` is fetched beforehand,
//! and a `group` ends all of a program's processes.
//!
//! It is internal: its API may change in any release.

mod confinement;
#[cfg(target_os = "linux")]
mod dns;
mod group;
mod homes;
mod links;
#[cfg(target_os = "linux")]
mod linux;
mod own_code;
mod package;
mod plan;
mod program;
mod registry;
mod relay;
mod removal;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
mod temporary;
mod ungranted;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
use seatbelt as system;

pub use self::{
    confinement::{Allow, Confinement, Level, label},
    homes::{Home, entries},
    program::{Process, Program},
    relay::Denial,
    temporary::remove_abandoned,
};

/// The ways on from a system that lacks something.
fn cannot_enforce(missing: impl std::fmt::Display) -> sandgate_core::Failure {
    sandgate_core::FailureKind::Unavailable.because(format!(
        "it cannot be confined, because {missing}; mend that, run it in a container and give its `mcp` URL, or trust it \
        with `confine = false` (for another system's config, SANDGATE_CONFINE=off)"
    ))
}
