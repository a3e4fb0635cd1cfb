//! The seccomp filters, for what Landlock does not cover.

use std::{
    collections::BTreeMap,
    io::{self, IoSlice},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, FromRawFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use libc::*;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen,
    SeccompCmpOp::{self, Eq, MaskedEq, Ne},
    SeccompCondition, SeccompFilter, SeccompRule,
};

use super::checked;

/// Calls that `libc` does not name on every architecture. New calls have one number on all.
pub(super) const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;

#[cfg(target_arch = "x86_64")]
mod old {
    pub(in crate::linux) const CHMOD: &[i64] = &[libc::SYS_chmod];
    pub(super) const CHOWN: &[i64] = &[libc::SYS_chown, libc::SYS_lchown];
    pub(super) const OPEN: &[i64] = &[libc::SYS_open];
}
#[cfg(not(target_arch = "x86_64"))]
mod old {
    pub(in crate::linux) const CHMOD: &[i64] = &[];
    pub(super) const CHOWN: &[i64] = &[];
    pub(super) const OPEN: &[i64] = &[];
}

/// The first versions of Landlock that cover truncation, and signals.
const TRUNCATION: i64 = 3;
const SIGNALS: i64 = 6;

/// They reach other processes, or the kernel's shared state.
const FORBIDDEN: [c_long; 25] = [
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_pidfd_getfd,
    SYS_unshare,
    SYS_setns,
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    SYS_shmget,
    SYS_shmat,
    SYS_shmctl,
    SYS_msgget,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_mq_open,
    SYS_mq_unlink,
];
const ATTRIBUTES: [c_long; 9] = [
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
    SETXATTRAT,
    REMOVEXATTRAT,
    FILE_SETATTR,
];

/// A call, if its arguments meet all of these: an argument's place, a comparison and a value.
type Case = (c_long, Vec<(u8, SeccompCmpOp, i32)>);

pub(super) struct Filters {
    refusing: Vec<BpfProgram>,
    /// Its calls wait for the supervisor.
    asking: BpfProgram,
}

fn always<'a>(calls: impl IntoIterator<Item = &'a c_long>) -> Vec<Case> {
    calls.into_iter().map(|call| (*call, Vec::new())).collect()
}

fn has(place: u8, bits: i32) -> (u8, SeccompCmpOp, i32) {
    (place, MaskedEq(bits.cast_unsigned().into()), bits)
}

fn compile(action: SeccompAction, cases: Vec<Case>) -> Result<BpfProgram, BackendError> {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for (call, conditions) in cases {
        let condition = |(place, op, value): (_, _, i32)| {
            SeccompCondition::new(place, SeccompCmpArgLen::Dword, op, value.cast_unsigned().into())
        };
        let conditions: Vec<_> = conditions.into_iter().map(condition).collect::<Result<_, _>>()?;
        rules
            .entry(call)
            .or_default()
            .extend((!conditions.is_empty()).then(|| SeccompRule::new(conditions)).transpose()?);
    }
    SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn answering(error: c_int, cases: Vec<Case>) -> Result<BpfProgram, BackendError> {
    compile(SeccompAction::Errno(error.cast_unsigned()), cases)
}

impl Filters {
    /// No signal reaches the gateway. Signal 0 only asks whether it is there.
    pub(super) fn apart() -> Result<Self, BackendError> {
        let (own, group) = (std::process::id().cast_signed(), rustix::process::getpgrp().as_raw_nonzero().get());
        let mut cases = Vec::from([own, -group, -1].map(|target| (SYS_kill, vec![(0, Eq, target), (1, Ne, 0)])));
        let others = [SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_pidfd_open, SYS_prlimit64];
        cases.extend(others.map(|call| (call, vec![(0, Eq, own)])));
        Ok(Self { refusing: vec![answering(EPERM, cases)?], asking: Vec::new() })
    }

    /// `abi` is the kernel's version of Landlock.
    pub(super) fn within(abi: i64) -> Result<Self, BackendError> {
        const TYPE: u64 = 0xf;
        const SETOWN_EX: c_int = 15;
        const IOCTL_SETOWN: [c_int; 2] = [0x8901, 0x8902];
        let other_types = |call, kinds: &[c_int]| -> Vec<Case> {
            (0..=15).filter(|kind| !kinds.contains(kind)).map(|kind| (call, vec![(1, MaskedEq(TYPE), kind)])).collect()
        };
        // A socket is TCP, and only `connect` gives it a peer. A pair of datagram sockets could send to any path.
        let mut network = vec![
            (SYS_socket, vec![(0, Ne, AF_INET), (0, Ne, AF_INET6)]),
            (SYS_socket, vec![(2, Ne, 0), (2, Ne, IPPROTO_TCP)]),
            (SYS_socketpair, vec![(0, Ne, AF_UNIX)]),
            (SYS_listen, Vec::new()),
            (SYS_bind, Vec::new()),
        ];
        network.extend(
            [other_types(SYS_socket, &[SOCK_STREAM]), other_types(SYS_socketpair, &[SOCK_STREAM, SOCK_SEQPACKET])]
                .concat(),
        );
        network.extend(
            [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)]
                .map(|(call, flags)| (call, vec![has(flags, MSG_FASTOPEN)])),
        );

        let mut forbidden = always(&FORBIDDEN);
        let of_others =
            [SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr];
        forbidden.extend(of_others.map(|call| (call, vec![(0, Ne, 0)])));
        forbidden.extend([
            (SYS_setpriority, vec![(1, Ne, 0)]),
            (SYS_setpriority, vec![(0, Ne, 0)]),
            (SYS_ioprio_set, Vec::new()),
        ]);
        forbidden.extend([F_SETOWN, SETOWN_EX].map(|command| (SYS_fcntl, vec![(1, Eq, command)])));
        forbidden.extend(IOCTL_SETOWN.map(|request| (SYS_ioctl, vec![(1, Eq, request)])));
        forbidden.push((SYS_clone, vec![has(0, CLONE_NEWUSER)]));
        forbidden.push((SYS_seccomp, vec![has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int)]));

        // Neither a filter nor Landlock can see what these are asked for.
        let mut missing = always(&[SYS_io_uring_setup, SYS_clone3, SYS_inotify_add_watch, SYS_fanotify_init]);
        let mut asked = always([SYS_connect, SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_kill].iter().chain(old::CHMOD));
        if abi < TRUNCATION {
            let truncates = |call, flags| (call, vec![(flags, MaskedEq((O_TRUNC | O_ACCMODE) as u64), O_TRUNC)]);
            let unreadable = |call, flags| (call, vec![has(flags, O_TRUNC | O_ACCMODE)]);
            for (call, flags) in old::OPEN.iter().map(|call| (*call, 1)).chain([(SYS_openat, 2)]) {
                forbidden.extend([truncates(call, flags), unreadable(call, flags)]);
            }
            forbidden.extend(always(&[SYS_truncate]));
            missing.extend(always(&[SYS_openat2]));
        }
        if abi < SIGNALS {
            asked.extend(always(&[SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo]));
            missing.extend(always(&[SYS_pidfd_send_signal]));
        }

        // `seccompiler` has no action for a supervisor, so that for a tracer stands in.
        let mut asking = compile(SeccompAction::Trace(0), asked)?;
        for instruction in asking.iter_mut().filter(|one| u32::from(one.code) == BPF_RET && one.k == SECCOMP_RET_TRACE)
        {
            instruction.k = SECCOMP_RET_USER_NOTIF;
        }
        let refusing = vec![
            answering(EACCES, network)?,
            answering(EPERM, forbidden)?,
            answering(ENOSYS, missing)?,
            answering(EOPNOTSUPP, always(&ATTRIBUTES))?,
            // A process that left its group would outlive the gateway, and root's `tar` would fail without `chown`.
            // They are told that it is done.
            answering(0, always([SYS_setsid, SYS_setpgid, SYS_fchown, SYS_fchownat].iter().chain(old::CHOWN)))?,
            without_x32(),
        ];
        Ok(Self { refusing, asking })
    }

    /// The supervisor's end of the filter goes through the socket.
    pub(super) fn enter(&self, supervisor: Option<&UnixStream>) -> io::Result<()> {
        if let Some(socket) = supervisor {
            // SAFETY: with this flag, the call gives a new file that is ours alone.
            let listener =
                unsafe { OwnedFd::from_raw_fd(install(&self.asking, SECCOMP_FILTER_FLAG_NEW_LISTENER)? as c_int) };
            let (files, mut space) = ([listener.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(&files));
            rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        }
        self.refusing.iter().try_for_each(|filter| install(filter, 0).map(drop))
    }
}

/// On x86-64, each call has a second number, with this bit set.
fn without_x32() -> BpfProgram {
    const X32: u32 = 0x4000_0000;
    let instruction = |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(BPF_JMP | BPF_JGE | BPF_K, 1, X32),
        instruction(BPF_RET, 0, SECCOMP_RET_ERRNO | ENOSYS.cast_unsigned()),
        instruction(BPF_RET, 0, SECCOMP_RET_ALLOW),
    ]
}

fn install(filter: &BpfProgram, flags: c_ulong) -> io::Result<c_long> {
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // Before Linux 5.16, a filter would otherwise turn on mitigations that slow the whole program.
    let flags = flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the program outlives the call, which only reads it.
    checked(unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &raw const program) })
}

/// Whether this is the `chmod` that takes only a path.
pub(super) fn is_plain_chmod(call: c_long) -> bool {
    old::CHMOD.contains(&call)
}
