//! The messages between evalbox and the supervisor, on a socket that is the supervisor's stdin.
//!
//! evalbox sends a [`Request`]. The supervisor sends the proxy's listener, if the request asks for
//! one, and finally a [`Report`]. If the socket closes, for any reason, it kills the program.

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

/// The program to run and how to confine it. Paths are as the program sees them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub stdin: PathBuf,
    /// Whether to open a listener for the proxy.
    pub proxy: bool,
    pub unix_sockets: bool,
    pub resources: Resources,
    /// The directories whose size counts against the disk limit.
    pub writable: Vec<PathBuf>,
    /// `None` under bubblewrap.
    pub landlock: Option<Rules>,
}

/// How the program ended.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Exited(i32),
    Signalled(i32),
    /// The program could not be started.
    Unstartable(String),
    /// It was killed for using too much, as in "more than 512 processes".
    Exceeded(String),
    /// It was killed because the socket closed.
    Stopped,
    /// The sandbox could not be set up.
    Failed(String),
}

/// Sends a file descriptor, with one space as the message.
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
