//! Filters the system calls that the rules on files do not cover.
//!
//! Some are refused. Those that programs need for their own files and child processes go to the
//! [broker](super::broker).

use std::collections::BTreeMap;
use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::Result;
use libc::c_long;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::control::Request;
use super::landlock::SCOPED_ABI;

/// Calls from this number on are newer than these lists, or belong to the x32 ABI.
const FIRST_UNKNOWN: u32 = 463;
/// It has this number on every architecture.
pub const SYS_FCHMODAT2: c_long = 452;
/// The bits of a socket's type argument that are not flags.
const SOCKET_TYPE: u64 = 0xf;

/// These reach state of the kernel that no namespace separates. Both enforcers refuse them.
const KERNEL_WIDE: [c_long; 8] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_syslog,
];
/// Without namespaces, these name objects that the whole machine shares.
const MACHINE_WIDE: [c_long; 17] = [
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_inotify_add_watch,
    libc::SYS_fanotify_mark,
    libc::SYS_bind,
    libc::SYS_listen,
];
const CHOWN: [c_long; 2] = [libc::SYS_fchown, libc::SYS_fchownat];
const XATTR: [c_long; 10] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    libc::SYS_getxattr,
    libc::SYS_lgetxattr,
    libc::SYS_listxattr,
    libc::SYS_llistxattr,
];
/// FIOSETOWN and SIOCSPGRP direct signals at a process. The others set a file's flags, attributes,
/// generation, verity and encryption.
const IOCTLS: [u64; 7] = [
    0x8901,
    0x8902,
    0x4008_6602,
    0x401c_5820,
    0x4008_7602,
    0x4080_6685,
    0x800c_6613,
];
/// F_SETOWN and F_SETOWN_EX direct signals at a process. F_SETLEASE and F_NOTIFY reveal what other
/// processes do.
const FCNTLS: [u64; 4] = [8, 15, 1024, 1026];
/// These change a file's mode or times, which Landlock does not restrict.
const METADATA: [c_long; 4] = [
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_utimensat,
];
/// These change a process's limits or scheduling. The first argument is its id, or 0 for the
/// caller.
const PROCESS_SETTINGS: [c_long; 5] = [
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
const SIGNALS: [c_long; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

/// Older calls that only x86-64 has.
#[cfg(target_arch = "x86_64")]
pub mod legacy {
    pub const CHMOD: &[libc::c_long] = &[libc::SYS_chmod];
    pub const REFUSED: &[libc::c_long] = &[
        libc::SYS_chown,
        libc::SYS_lchown,
        libc::SYS_utime,
        libc::SYS_utimes,
        libc::SYS_futimesat,
    ];
}

#[cfg(not(target_arch = "x86_64"))]
pub mod legacy {
    pub const CHMOD: &[libc::c_long] = &[];
    pub const REFUSED: &[libc::c_long] = &[];
}

/// An argument's index, a comparison, and a value.
type Condition = (u8, SeccompCmpOp, u64);

/// The calls that a filter matches. A call with no rules always matches.
#[derive(Default)]
struct CallSet(BTreeMap<c_long, Vec<SeccompRule>>);

impl CallSet {
    fn always(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call, Vec::new())));
    }

    /// Matches the call when all of the conditions hold.
    fn when(
        &mut self,
        call: c_long,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Result<()> {
        let condition =
            |(at, op, value)| SeccompCondition::new(at, SeccompCmpArgLen::Dword, op, value);
        let conditions = conditions
            .into_iter()
            .map(condition)
            .collect::<Result<_, _>>()?;
        self.0
            .entry(call)
            .or_default()
            .push(SeccompRule::new(conditions)?);
        Ok(())
    }

    fn program(self, action: SeccompAction) -> Result<BpfProgram> {
        let arch = std::env::consts::ARCH.try_into()?;
        Ok(SeccompFilter::new(self.0, SeccompAction::Allow, action, arch)?.try_into()?)
    }

    fn fail_with(self, errno: i32) -> Result<BpfProgram> {
        self.program(SeccompAction::Errno(errno as u32))
    }
}

/// Installs the filters in the calling process. Under Landlock, returns the descriptor on which the
/// broker listens.
pub fn enforce(request: &Request) -> Result<Option<OwnedFd>> {
    let mut refused = CallSet::default();
    let mut unimplemented = CallSet::default();
    refused.always(&KERNEL_WIDE);
    unimplemented.always(&[libc::SYS_io_uring_setup]);
    let unix_sockets = request.unix_sockets && request.landlock.is_none();
    if !unix_sockets {
        // A datagram pair could still send to any socket by name.
        let connected = [libc::SOCK_STREAM, libc::SOCK_SEQPACKET];
        for kind in (0..=SOCKET_TYPE).filter(|&kind| !connected.contains(&(kind as i32))) {
            refused.when(libc::SYS_socketpair, [(1, MaskedEq(SOCKET_TYPE), kind)])?;
        }
    }
    let Some(rules) = &request.landlock else {
        let local = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter();
        let families = local.chain(unix_sockets.then_some(libc::AF_UNIX));
        refused.when(
            libc::SYS_socket,
            families.map(|family| (0, Ne, family as u64)),
        )?;
        install(refused, unimplemented)?;
        return Ok(None);
    };
    refuse_what_namespaces_would_hide(&mut refused, request.proxy)?;
    unimplemented.always(&[libc::SYS_pidfd_send_signal]);
    let mut unsupported = CallSet::default();
    unsupported.always(&XATTR);
    seccompiler::apply_filter(&unsupported.fail_with(libc::EOPNOTSUPP)?)?;
    let listener = install_broker_filter(rules.abi)?;
    // If the program could make its own listener, it could answer in place of the broker.
    let own_listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    refused.when(
        libc::SYS_seccomp,
        [(1, MaskedEq(own_listener), own_listener)],
    )?;
    install(refused, unimplemented)?;
    Ok(Some(listener))
}

fn refuse_what_namespaces_would_hide(refused: &mut CallSet, proxy: bool) -> Result<()> {
    for calls in [&MACHINE_WIDE[..], &CHOWN, legacy::REFUSED] {
        refused.always(calls);
    }
    for command in IOCTLS {
        refused.when(libc::SYS_ioctl, [(1, Eq, command)])?;
    }
    for command in FCNTLS {
        refused.when(libc::SYS_fcntl, [(1, Eq, command)])?;
    }
    // A process may set only its own priority, which it names as process 0.
    for (call, process) in [(libc::SYS_setpriority, 0), (libc::SYS_ioprio_set, 1)] {
        refused.when(call, [(0, Ne, process)])?;
        refused.when(call, [(1, Ne, 0)])?;
    }
    if !proxy {
        refused.always(&[libc::SYS_socket]);
        return Ok(());
    }
    // Only TCP sockets are allowed, and only the broker can connect them.
    refused.when(libc::SYS_socket, [(0, Ne, libc::AF_INET as u64)])?;
    refused.when(
        libc::SYS_socket,
        [(2, Ne, 0), (2, Ne, libc::IPPROTO_TCP as u64)],
    )?;
    for kind in (0..=SOCKET_TYPE).filter(|&kind| kind != libc::SOCK_STREAM as u64) {
        refused.when(libc::SYS_socket, [(1, MaskedEq(SOCKET_TYPE), kind)])?;
    }
    // TCP Fast Open would connect a socket without calling `connect`.
    let fast_open = libc::MSG_FASTOPEN as u64;
    for (call, flags) in [
        (libc::SYS_sendto, 3),
        (libc::SYS_sendmsg, 2),
        (libc::SYS_sendmmsg, 3),
    ] {
        refused.when(call, [(flags, MaskedEq(fast_open), fast_open)])?;
    }
    Ok(())
}

/// Makes `refused` calls fail with `EPERM`. `unimplemented` and unknown calls fail with `ENOSYS`,
/// so that programs fall back on older ones.
fn install(refused: CallSet, unimplemented: CallSet) -> Result<()> {
    let instruction = |code: u32, k, jf| sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut program = vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(
            libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K,
            FIRST_UNKNOWN,
            1,
        ),
        instruction(
            libc::BPF_RET,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
            0,
        ),
    ];
    program.extend(unimplemented.fail_with(libc::ENOSYS)?);
    seccompiler::apply_filter(&program)?;
    Ok(seccompiler::apply_filter(&refused.fail_with(libc::EPERM)?)?)
}

/// Installs the filter that pauses calls for the broker, and returns its listener.
fn install_broker_filter(abi: i32) -> Result<OwnedFd> {
    let mut brokered = CallSet::default();
    for calls in [&METADATA[..], legacy::CHMOD, &[libc::SYS_connect]] {
        brokered.always(calls);
    }
    for call in PROCESS_SETTINGS {
        brokered.when(call, [(0, Ne, 0)])?;
    }
    if abi < SCOPED_ABI {
        brokered.always(&SIGNALS);
    }
    // seccompiler has no notify action, so the filter is built with `Trace` and then patched.
    let mut program = brokered.program(SeccompAction::Trace(0))?;
    for instruction in &mut program {
        if (u32::from(instruction.code), instruction.k) == (libc::BPF_RET, libc::SECCOMP_RET_TRACE)
        {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    let program = libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_mut_ptr().cast(),
    };
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, and the descriptor returned is new.
    unsafe {
        match libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        ) {
            -1 => Err(std::io::Error::last_os_error().into()),
            listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
        }
    }
}
