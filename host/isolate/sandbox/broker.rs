//! Under Landlock, decides the system calls that Landlock does not cover. Seccomp sends them here.
//!
//! A call whose arguments are all numbers is allowed or refused. A call that points into the
//! program's memory is carried out here, on a copy of its arguments. Otherwise another thread
//! could change the arguments after they were checked and before the kernel read them.

use std::fs::File;
use std::net::{SocketAddr, SocketAddrV4};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::processes::Process;
use super::seccomp::{SYS_FCHMODAT2, legacy};

const NOTIF_RECV: libc::Ioctl = 0xc050_2100u32 as _;
const NOTIF_SEND: libc::Ioctl = 0xc018_2101u32 as _;

/// Answers the system calls that seccomp has paused.
pub struct Broker {
    pub listener: OwnedFd,
    /// The directories in which the program may change modes and times.
    pub writable: Vec<PathBuf>,
    /// The only address that the program may connect to.
    pub proxy: Option<SocketAddr>,
}

/// How an allowed call goes on.
enum Answer {
    /// The kernel carries it out.
    Proceed,
    /// The broker has carried it out.
    Done,
}

/// A thread that is paused in a system call.
struct Caller {
    id: i32,
    args: [u64; 6],
}

impl AsFd for Broker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Broker {
    /// Answers one waiting call. Either `ioctl` fails only if its caller has died.
    pub fn serve(&self) {
        // SAFETY: all zeroes is a valid, and the required, value of this plain struct.
        let mut request: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request's number encodes the size of the struct that it fills.
        if unsafe { libc::ioctl(self.listener.as_raw_fd(), NOTIF_RECV, &mut request) } != 0 {
            return;
        }
        let caller = Caller {
            id: request.pid as i32,
            args: request.data.args,
        };
        let (error, flags) = match self.decide(request.data.nr.into(), &caller) {
            Ok(Answer::Proceed) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::Done) => (0, 0),
            Err(errno) => (-errno.raw_os_error(), 0),
        };
        let response = libc::seccomp_notif_resp {
            id: request.id,
            val: 0,
            error,
            flags,
        };
        // SAFETY: as above, for a struct that is only read.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), NOTIF_SEND, &response) };
    }

    fn decide(&self, call: libc::c_long, caller: &Caller) -> Result<Answer> {
        let [a, b, c, d, ..] = caller.args;
        let chmod = |file: Result<OwnedFd>, mode: u64| {
            let mode = Mode::from_bits_truncate(mode as u32 & 0o1777);
            rustix::fs::chmod(descriptor_path(&self.require_writable(file?)?), mode)
        };
        match call {
            libc::SYS_fchmod => chmod(caller.open_target(a, 0, 0), b),
            libc::SYS_fchmodat => chmod(caller.open_target(a, b, 0), c),
            SYS_FCHMODAT2 => chmod(caller.open_target(a, b, d), c),
            _ if legacy::CHMOD.contains(&call) => {
                chmod(caller.open_target(libc::AT_FDCWD as u64, a, 0), b)
            }
            libc::SYS_utimensat => {
                let file = self.require_writable(caller.open_target(a, b, d)?)?;
                rustix::fs::utimensat(
                    CWD,
                    descriptor_path(&file),
                    &caller.times(c)?,
                    AtFlags::empty(),
                )
            }
            libc::SYS_connect => self.connect(caller),
            _ => {
                return require_own_process(a as i32, call == libc::SYS_kill)
                    .map(|()| Answer::Proceed);
            }
        }
        .map(|()| Answer::Done)
    }

    /// Refuses a file that is outside the directories in which the program may write.
    fn require_writable(&self, file: OwnedFd) -> Result<OwnedFd> {
        let real = descriptor_path(&file)
            .read_link()
            .map_err(|_| Errno::PERM)?;
        let inside = self.writable.iter().any(|dir| real.starts_with(dir));
        if inside { Ok(file) } else { Err(Errno::PERM) }
    }

    /// Connects the caller's socket, if the address is the proxy's.
    fn connect(&self, caller: &Caller) -> Result<()> {
        let [fd, address, ..] = caller.args;
        // The start of a `sockaddr_in`: the family, the port and the address.
        let [f0, f1, p0, p1, a, b, c, d] = caller.read(address)?;
        let wanted = SocketAddrV4::new([a, b, c, d].into(), u16::from_be_bytes([p0, p1]));
        let is_inet = i32::from(u16::from_ne_bytes([f0, f1])) == libc::AF_INET;
        if !is_inet || self.proxy != Some(wanted.into()) {
            return Err(Errno::PERM);
        }
        let leader = Process::find(caller.id).and_then(|process| Pid::from_raw(process.leader));
        let process = pidfd_open(leader.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        let socket = pidfd_getfd(process, fd as i32, PidfdGetfdFlags::empty())?;
        rustix::net::connect(socket, &wanted)
    }
}

/// Refuses a process id that is not one of the program's. With `allow_groups`, a negative number
/// names a process group, as it does for `kill`.
fn require_own_process(target: i32, allow_groups: bool) -> Result<()> {
    let process = match target {
        0 => return Ok(()),
        1.. => Process::find(target),
        ..=-2 if allow_groups => Process::all().find(|process| -process.group == target),
        _ => return Err(Errno::PERM),
    };
    if process.ok_or(Errno::SRCH)?.is_descendant() {
        Ok(())
    } else {
        Err(Errno::PERM)
    }
}

/// A path that leads to an open file, for calls that do not accept an `O_PATH` descriptor.
fn descriptor_path(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

impl Caller {
    fn memory(&self) -> Result<File> {
        File::open(format!("/proc/{}/mem", self.id)).map_err(|_| Errno::PERM)
    }

    fn read<const N: usize>(&self, address: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        let read = self.memory()?.read_exact_at(&mut bytes, address);
        read.map(|()| bytes).map_err(|_| Errno::FAULT)
    }

    /// Reads the two times that the caller passed to `utimensat`. A null pointer means now.
    fn times(&self, address: u64) -> Result<Timestamps> {
        let time = |offset: u64| {
            let word = |at| {
                self.read(address.wrapping_add(offset + at))
                    .map(i64::from_ne_bytes)
            };
            let (tv_sec, tv_nsec) = match address {
                0 => (0, libc::UTIME_NOW),
                _ => (word(0)?, word(8)?),
            };
            Ok(Timespec { tv_sec, tv_nsec })
        };
        Ok(Timestamps {
            last_access: time(0)?,
            last_modification: time(16)?,
        })
    }

    /// Opens the file that the arguments of an `*at` call name, as an `O_PATH` descriptor.
    fn open_target(&self, dir: u64, path: u64, flags: u64) -> Result<OwnedFd> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        if path != 0 {
            self.memory()?
                .read_at(&mut buffer, path)
                .map_err(|_| Errno::FAULT)?;
        }
        let path = std::ffi::CStr::from_bytes_until_nul(&buffer).map_err(|_| Errno::NAMETOOLONG)?;
        let path = Path::new(std::ffi::OsStr::from_bytes(path.to_bytes()));
        let process = PathBuf::from(format!("/proc/{}", self.id));
        let start = match dir as i32 {
            libc::AT_FDCWD => process.join("cwd"),
            fd => process.join(format!("fd/{fd}")),
        };
        let mut how = OFlags::PATH | OFlags::CLOEXEC;
        let full = match path.strip_prefix("/proc/self") {
            Ok(rest) => process.join(rest),
            Err(_) if path.as_os_str().is_empty() => start,
            Err(_) => {
                how.set(
                    OFlags::NOFOLLOW,
                    flags as i32 & libc::AT_SYMLINK_NOFOLLOW != 0,
                );
                start.join(path)
            }
        };
        rustix::fs::open(full, how, Mode::empty())
    }
}
