//! Answers the calls that a filter cannot judge alone: `connect`, `chmod` and signals.
//!
//! A program can change its memory after we have read it. So a call with a pointer never goes on to the kernel: the
//! supervisor does the work itself, on its own copy.

use std::{
    ffi::{CStr, OsStr},
    fs::{self, File},
    io::{self, IoSliceMut},
    mem::MaybeUninit,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::FileExt, net::UnixStream},
    },
    path::{Path, PathBuf},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::{Mode, OFlags},
    io::Errno,
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags},
    process::{Pid, getpgid},
};
use tokio::runtime::Handle;

use super::{
    checked,
    filter::{FCHMODAT2, is_plain_chmod},
};
use crate::{dns, plan::Plan};

/// The address of the proxy in a program's environment. Nothing listens there.
pub(super) const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 83, 71)), 3128);
const DNS: u16 = 53;

pub(super) struct Supervisor {
    plan: Plan,
    /// The program's process group, whose leader is ours.
    group: i32,
    runtime: Handle,
}

/// One call that waits.
struct Call<'a> {
    listener: &'a OwnedFd,
    request: libc::seccomp_notif,
}

enum Verdict {
    Done,
    GoOn,
}

impl Supervisor {
    pub(super) fn new(plan: Plan, group: i32) -> Self {
        Self { plan, group, runtime: Handle::current() }
    }

    /// Takes the filter's end from the socket, and serves it on a thread until the last process has gone.
    pub(super) fn start(self, socket: &UnixStream) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut control, flags) =
            (RecvAncillaryBuffer::new(&mut space), RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT);
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
        let sent = |message| if let RecvAncillaryMessage::ScmRights(mut files) = message { files.next() } else { None };
        let listener =
            control.drain().find_map(sent).ok_or_else(|| io::Error::other("its filter has no supervisor"))?;
        std::thread::Builder::new().name("supervisor".into()).spawn(move || self.serve(&listener)).map(drop)
    }

    fn serve(&self, listener: &OwnedFd) {
        loop {
            let mut waiting = [PollFd::new(listener, PollFlags::IN)];
            match poll(&mut waiting, None) {
                Err(Errno::INTR) => continue,
                Ok(_) if waiting[0].revents().contains(PollFlags::IN) => {}
                _ => return,
            }
            // SAFETY: it is all integers, and the kernel wants it zeroed.
            let mut request: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // Either of these fails if a signal has taken the call back.
            if control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request).is_err() {
                continue;
            }
            let (error, flags) = match self.judge(&Call { listener, request }) {
                Ok(Verdict::Done) => (0, 0),
                Ok(Verdict::GoOn) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                Err(error) => (-error.raw_os_error().unwrap_or(libc::EACCES), 0),
            };
            let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error, flags };
            drop(control(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response));
        }
    }

    fn judge(&self, call: &Call<'_>) -> io::Result<Verdict> {
        let [first, second, third, fourth, ..] = call.request.data.args;
        match call.request.data.nr.into() {
            libc::SYS_connect => self.connect(call, first as i32, call.address(second)?),
            libc::SYS_fchmod => self.chmod(call.file(first as i32, None, false)?, second),
            libc::SYS_fchmodat => self.chmod(call.file(first as i32, Some(second), true)?, third),
            FCHMODAT2 => self
                .chmod(call.file(first as i32, Some(second), fourth as i32 & libc::AT_SYMLINK_NOFOLLOW == 0)?, third),
            number if is_plain_chmod(number) => self.chmod(call.file(libc::AT_FDCWD, Some(first), true)?, second),
            // The group that it takes one of its processes to lead is only that process.
            libc::SYS_kill if (first as i32) < -1 => {
                let leader = (first as i32).saturating_neg();
                self.signal(leader)?;
                // SAFETY: it reads no memory.
                checked(unsafe { libc::kill(leader, second as i32) }.into()).map(|_| Verdict::Done)
            }
            _ => self.signal(first as i32),
        }
    }

    fn signal(&self, target: i32) -> io::Result<Verdict> {
        let target = Some(target)
            .filter(|target| *target > 0 && *target != self.group)
            .and_then(Pid::from_raw)
            .ok_or(Errno::PERM)?;
        if getpgid(Some(target))?.as_raw_nonzero().get() == self.group {
            Ok(Verdict::GoOn)
        } else {
            Err(Errno::PERM.into())
        }
    }

    /// Landlock does not cover a file's mode.
    fn chmod(&self, file: OwnedFd, mode: u64) -> io::Result<Verdict> {
        let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
        let (path, Plan { write, protected, own_write, .. }) = (fs::read_link(&handle)?, &self.plan);
        let is_below = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        let is_gateways =
            is_below(protected) || protected.iter().any(|own| own.starts_with(&path)) || path.starts_with("/dev");
        if !is_below(own_write) && (is_gateways || !is_below(write)) {
            return Err(Errno::ACCESS.into());
        }
        rustix::fs::chmod(&handle, Mode::from_bits_truncate(mode as u32 & 0o1777))?;
        Ok(Verdict::Done)
    }

    /// Puts a socket that is connected to the relay in the place of the program's own.
    fn connect(&self, call: &Call<'_>, socket: i32, address: SocketAddr) -> io::Result<Verdict> {
        let relay = self.plan.relay.clone();
        if address != PROXY && address.port() != DNS && !relay.web.has_port(address.port()) {
            relay.deny(&format!("{}://{address}", if address.port() == 443 { "https" } else { "http" }));
            return Err(Errno::ACCESS.into());
        }
        let (place, flags, (theirs, ours)) =
            (relay.place().ok_or(Errno::AGAIN)?, call.flags_of(socket)?, connected_pair()?);
        theirs.set_nonblocking(flags & libc::O_NONBLOCK != 0)?;
        ours.set_nonblocking(true)?;
        let mut replacement = libc::seccomp_notif_addfd {
            id: call.request.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: theirs.as_raw_fd().cast_unsigned(),
            newfd: socket.cast_unsigned(),
            newfd_flags: (flags & libc::O_CLOEXEC).cast_unsigned(),
        };
        control(call.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut replacement)?;
        self.runtime.spawn(async move {
            let (_place, Ok(ours)) = (place, tokio::net::TcpStream::from_std(ours)) else { return };
            match address.port() {
                DNS => drop(dns::serve(&relay, ours).await),
                _ => relay.serve(ours, address.to_string()).await,
            }
        });
        Ok(Verdict::Done)
    }
}

impl Call<'_> {
    fn own(&self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.request.pid).into()
    }

    /// As much as there is at this address, up to the buffer's size.
    fn read<'b>(&self, pointer: u64, buffer: &'b mut [u8]) -> io::Result<&'b [u8]> {
        let memory = File::open(self.own("mem"))?;
        // Had the caller died, another process could have its id by now.
        control(self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut self.request.id.clone())?;
        let length = memory.read_at(buffer, pointer)?;
        Ok(&buffer[..length])
    }

    fn address(&self, pointer: u64) -> io::Result<SocketAddr> {
        let mut bytes = [0; size_of::<libc::sockaddr_in6>()];
        self.read(pointer, &mut bytes)?;
        let address = match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
            libc::AF_INET => IpAddr::from(std::array::from_fn::<_, 4, _>(|place| bytes[4 + place])),
            libc::AF_INET6 => IpAddr::from(std::array::from_fn::<_, 16, _>(|place| bytes[8 + place])),
            _ => return Err(Errno::ACCESS.into()),
        };
        Ok(SocketAddr::new(address.to_canonical(), u16::from_be_bytes([bytes[2], bytes[3]])))
    }

    fn flags_of(&self, file: i32) -> io::Result<i32> {
        let about = fs::read_to_string(self.own(format_args!("fdinfo/{file}")))?;
        let flags = about.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        Ok(flags.ok_or(Errno::BADF)?)
    }

    /// The caller's open file, or the one at a path from there.
    fn file(&self, start: i32, path: Option<u64>, follows_link: bool) -> io::Result<OwnedFd> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        let path = match path {
            Some(pointer) => {
                CStr::from_bytes_until_nul(self.read(pointer, &mut buffer)?).map_err(|_| Errno::NAMETOOLONG)?
            }
            None => c"",
        };
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        let start = if start == libc::AT_FDCWD { self.own("cwd") } else { self.own(format_args!("fd/{start}")) };
        let (whole, follows_link) = match path.strip_prefix("/proc/self") {
            Ok(rest) => (self.own(rest.display()), follows_link),
            Err(_) if path.as_os_str().is_empty() => (start, true),
            Err(_) => (start.join(path), follows_link),
        };
        let flags = OFlags::PATH | OFlags::CLOEXEC | if follows_link { OFlags::empty() } else { OFlags::NOFOLLOW };
        Ok(rustix::fs::open(whole, flags, Mode::empty())?)
    }
}

/// Two ends of one TCP connection on loopback, so that a program can treat its end as any other.
fn connected_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let theirs = TcpStream::connect(listener.local_addr()?)?;
    let (ours, peer) = listener.accept()?;
    if peer != theirs.local_addr()? {
        return Err(Errno::CONNRESET.into());
    }
    [&theirs, &ours].iter().try_for_each(|end| end.set_nodelay(true))?;
    Ok((theirs, ours))
}

fn control<T>(listener: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
    // SAFETY: each caller here gives the structure that its request takes.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(argument)) }.into()).map(drop)
}
