//! What evalbox and the supervisor say to each other, over a socket that is the supervisor's stdin.
//!
//! evalbox sends an [`Order`]. The supervisor sends the proxy's listener, if one was ordered,
//! and at last a [`Report`]. When the socket closes, for whatever cause, it kills the program.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use super::Resources;
use super::landlock::Rules;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub stdin: PathBuf,
    pub proxy: bool,
    pub unix_sockets: bool,
    pub resources: Resources,
    /// Where the program can fill a disk.
    pub writable: Vec<PathBuf>,
    /// Absent inside bubblewrap.
    pub landlock: Option<Rules>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Exited(i32),
    Signalled(i32),
    /// The program could not be started.
    Unstartable(String),
    /// It was killed for using more of this than it may.
    Exceeded(String),
    /// It was killed because the socket closed.
    Stopped,
    /// The sandbox could not be set up.
    Failed(String),
}

pub fn send_descriptor(socket: impl AsFd, descriptor: impl AsFd) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    let descriptors = [descriptor.as_fd()];
    rights.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(
        socket,
        &[IoSlice::new(b" ")],
        &mut rights,
        SendFlags::empty(),
    )?;
    Ok(())
}

/// Reads into `bytes`, and takes the descriptor that came with them, if any.
pub fn receive(socket: impl AsFd, bytes: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC;
    let read = recvmsg(socket, &mut [IoSliceMut::new(bytes)], &mut rights, flags)?;
    let descriptor = rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok((read.bytes, descriptor))
}
