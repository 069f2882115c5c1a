//! WASI preview 1, over the same files, clock and journal as WASI 0.2.
//!
//! The usual adapter from one to the other keeps its state in the guest's memory, where Go's
//! allocator writes over it. Calls and structs here are laid out as in `wasi_snapshot_preview1.witx`.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use wasmtime::error::Context;
use wasmtime::{Caller, Extern, Linker, Module, Val};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::journal::Note;
use super::vfs::{CHUNK_BYTES, Content, Node, Place, empty_dir};
use super::wasi::State;
use crate::corpus::tree::FILE_TIME;

const MODULE: &str = "wasi_snapshot_preview1";
const FIRST_PREOPEN: u32 = 3;
const MAX_OPEN: usize = 4096;
const RIGHT_TO_WRITE: u64 = 1 << 6;
const ERRNOS: [(ErrorCode, i32); 12] = [
    (ErrorCode::BadDescriptor, 8),
    (ErrorCode::Exist, 20),
    (ErrorCode::Invalid, 28),
    (ErrorCode::IsDirectory, 31),
    (ErrorCode::Loop, 32),
    (ErrorCode::NameTooLong, 37),
    (ErrorCode::NoEntry, 44),
    (ErrorCode::NotDirectory, 54),
    (ErrorCode::NotEmpty, 55),
    (ErrorCode::Unsupported, 58),
    (ErrorCode::NotPermitted, 63),
    (ErrorCode::ReadOnly, 69),
];

#[derive(Clone)]
struct Open {
    node: Arc<Node>,
    offset: u64,
    writes: bool,
    appends: bool,
}

/// The descriptors and random source of one instance.
pub struct Process {
    files: BTreeMap<u32, Open>,
    random: rand_chacha::ChaCha8Rng,
}

impl Process {
    pub fn new(state: &State) -> Self {
        let null = state.vfs.top("dev").children().expect("it is a directory")["null"].clone();
        let streams = std::iter::repeat_n(null, FIRST_PREOPEN as usize);
        let nodes = streams.chain(state.preopens.iter().map(|(_, node)| node.clone()));
        let open = |node: Arc<Node>| Open {
            writes: !node.is_dir(),
            node,
            offset: 0,
            appends: false,
        };
        Self {
            files: (0..).zip(nodes.map(open)).collect(),
            random: SeedableRng::seed_from_u64(state.grants.seed),
        }
    }
}

/// Defines each WASI function that `module` imports.
pub fn linker(module: &Module) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(module.engine());
    linker.allow_shadowing(true);
    for import in module.imports().filter(|import| import.module() == MODULE) {
        let (name, ty) = (
            import.name().to_owned(),
            import.ty().func().cloned().context("not a function")?,
        );
        linker.func_new(
            MODULE,
            import.name(),
            ty,
            move |mut caller: Caller<State>, params, results| {
                let mut args = [0; 9];
                for (arg, param) in args.iter_mut().zip(params) {
                    *arg = param
                        .i64()
                        .map_or(u64::from(param.i32().unwrap_or(0) as u32), |wide| {
                            wide as u64
                        });
                }
                let memory = caller
                    .get_export("memory")
                    .and_then(Extern::into_memory)
                    .context("no memory")?;
                let (memory, state) = memory.data_and_store_mut(&mut caller);
                state.budget.check_time()?;
                let mut process = state.process.take().unwrap_or_else(|| Process::new(state));
                let served = Call {
                    memory,
                    state,
                    process: &mut process,
                }
                .serve(&name, args);
                state.process = Some(process);
                let code = served.err().map(FsError::downcast).transpose()?;
                let errno = code.map_or(0, |code| {
                    ERRNOS
                        .iter()
                        .find(|(known, _)| *known == code)
                        .map_or(29, |(_, errno)| *errno)
                });
                results.fill(Val::I32(errno));
                Ok(())
            },
        )?;
    }
    Ok(linker)
}

struct Call<'a> {
    memory: &'a mut [u8],
    state: &'a mut State,
    process: &'a mut Process,
}

fn words<const N: usize>(words: [u64; N]) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn file_type(node: &Node) -> u64 {
    match node.content {
        Content::Null => 2,
        Content::Dir(_) => 3,
        Content::Fixed(_) | Content::Buffer(_) => 4,
        Content::Symlink(_) => 7,
    }
}

fn stat(node: &Node) -> Vec<u8> {
    let time = FILE_TIME * 1_000_000_000;
    words([
        1,
        node.inode,
        file_type(node),
        1,
        node.len(),
        time,
        time,
        time,
    ])
}

impl Call<'_> {
    fn bytes(&mut self, at: u64, length: u64) -> FsResult<&mut [u8]> {
        let bytes = self
            .memory
            .get_mut(at as usize..at.saturating_add(length) as usize);
        bytes.ok_or_else(|| FsError::trap(wasmtime::Trap::MemoryOutOfBounds))
    }

    fn put(&mut self, at: u64, bytes: &[u8]) -> FsResult<()> {
        self.bytes(at, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    fn put_size(&mut self, at: u64, size: usize) -> FsResult<()> {
        self.put(at, &(size as u32).to_le_bytes())
    }

    /// As much of `bytes` as fits the buffer, and how much that was.
    fn put_some(&mut self, [at, room, length_at]: [u64; 3], bytes: &[u8]) -> FsResult<()> {
        let bytes = &bytes[..bytes.len().min(room as usize)];
        self.put(at, bytes)?;
        self.put_size(length_at, bytes.len())
    }

    fn number(&mut self, at: u64, length: u64) -> FsResult<u64> {
        Ok(self
            .bytes(at, length)?
            .iter()
            .rev()
            .fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn text(&mut self, at: u64, length: u64) -> FsResult<String> {
        Ok(String::from_utf8_lossy(self.bytes(at, length.min(CHUNK_BYTES as u64))?).into_owned())
    }

    fn file(&mut self, fd: u64) -> FsResult<&mut Open> {
        Ok(self
            .process
            .files
            .get_mut(&(fd as u32))
            .ok_or(ErrorCode::BadDescriptor)?)
    }

    fn place(&mut self, [fd, at, length]: [u64; 3], lookup: u64) -> FsResult<Place> {
        let (dir, path) = (self.file(fd)?.node.clone(), self.text(at, length)?);
        self.state.vfs.locate(&dir, &path, lookup & 1 != 0)
    }

    fn serve(&mut self, name: &str, args: [u64; 9]) -> FsResult<()> {
        let [a, b, c, d, ..] = args;
        match name {
            "proc_exit" => Err(FsError::trap(I32Exit(a as i32))),
            "args_sizes_get" | "args_get" => {
                self.strings(name, a, b, self.state.grants.args.clone())
            }
            "environ_sizes_get" | "environ_get" => {
                let pairs = self
                    .state
                    .grants
                    .env
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"));
                self.strings(name, a, b, pairs.collect())
            }
            "clock_res_get" => self.put(b, &words([1000])),
            "clock_time_get" => self.put(c, &words([self.now()])),
            "poll_oneoff" => self.poll(a, b, c, d),
            "random_get" => {
                let mut random = self.process.random.clone();
                random.fill_bytes(self.bytes(a, b)?);
                self.process.random = random;
                Ok(())
            }
            "sched_yield" => Ok(()),
            _ if name.starts_with("fd_") => self.on_descriptor(name, args),
            _ if name.starts_with("path_") => self.on_path(name, args),
            _ => {
                self.state
                    .journal
                    .lock()
                    .note(Note::Lacks, &format!("`{name}`"));
                Err(ErrorCode::Unsupported.into())
            }
        }
    }

    fn strings(
        &mut self,
        name: &str,
        first: u64,
        mut second: u64,
        strings: Vec<String>,
    ) -> FsResult<()> {
        if name.contains("sizes") {
            self.put_size(first, strings.len())?;
            return self.put_size(second, strings.iter().map(|text| text.len() + 1).sum());
        }
        for (index, text) in (0..).zip(strings) {
            self.put_size(first + 4 * index, second as usize)?;
            self.put(second, format!("{text}\0").as_bytes())?;
            second += text.len() as u64 + 1;
        }
        Ok(())
    }

    /// All of its clocks are one.
    fn now(&self) -> u64 {
        self.state.clock.since_epoch().as_nanos() as u64
    }

    /// Files are always ready. Failing one of those, the clock skips to the earliest deadline.
    fn poll(&mut self, subscriptions: u64, events: u64, count: u64, count_at: u64) -> FsResult<()> {
        let (now, mut waits) = (self.now(), Vec::new());
        for at in (0..count.min(MAX_OPEN as u64)).map(|index| subscriptions + 48 * index) {
            let (kind, time, is_absolute) = (
                self.number(at + 8, 1)?,
                self.number(at + 24, 8)?,
                self.number(at + 40, 2)? & 1 != 0,
            );
            let wait = if kind != 0 {
                0
            } else {
                time.saturating_sub(if is_absolute { now } else { 0 })
            };
            waits.push((wait, words([self.number(at, 8)?, kind << 16, 1, 0])));
        }
        let least = waits
            .iter()
            .map(|(wait, _)| *wait)
            .min()
            .ok_or(ErrorCode::Invalid)?;
        self.state.clock.advance(least);
        let due: Vec<_> = waits
            .into_iter()
            .filter(|(wait, _)| *wait == least)
            .map(|(_, event)| event)
            .collect();
        self.put(events, &due.concat())?;
        self.put_size(count_at, due.len())
    }

    fn on_descriptor(&mut self, name: &str, [fd, a, b, c, d, ..]: [u64; 9]) -> FsResult<()> {
        let Open {
            node,
            offset,
            writes,
            appends,
        } = self.file(fd)?.clone();
        let preopen = (fd as usize)
            .checked_sub(FIRST_PREOPEN as usize)
            .and_then(|index| self.state.preopens.get(index));
        let preopen = preopen
            .map(|(path, _)| *path)
            .ok_or(ErrorCode::BadDescriptor);
        match name {
            "fd_prestat_get" => self.put(a, &words([(preopen?.len() as u64) << 32])),
            "fd_prestat_dir_name" => self.put(a, preopen?.as_bytes()),
            "fd_fdstat_get" => self.put(
                a,
                &words([
                    file_type(&node) | u64::from(appends) << 16,
                    u64::MAX,
                    u64::MAX,
                ]),
            ),
            "fd_filestat_get" => self.put(a, &stat(&node)),
            "fd_close" => self
                .process
                .files
                .remove(&(fd as u32))
                .map(drop)
                .ok_or(ErrorCode::BadDescriptor.into()),
            "fd_write" | "fd_pwrite" | "fd_filestat_set_size" if !writes => {
                Err(ErrorCode::BadDescriptor.into())
            }
            "fd_filestat_set_size" => node.resize(a).map_err(FsError::trap),
            "fd_pread" | "fd_pwrite" => self.transfer(name, fd, [a, b, d], c).map(drop),
            "fd_read" | "fd_write" => {
                let start = if appends && name == "fd_write" {
                    node.len()
                } else {
                    offset
                };
                self.file(fd)?.offset = self.transfer(name, fd, [a, b, c], start)?;
                Ok(())
            }
            "fd_seek" => {
                let from = *[0, offset, node.len()]
                    .get(b as usize)
                    .ok_or(ErrorCode::Invalid)?;
                let to = from
                    .checked_add_signed(a as i64)
                    .ok_or(ErrorCode::Invalid)?;
                self.file(fd)?.offset = to;
                self.put(c, &words([to]))
            }
            "fd_tell" => self.put(a, &words([offset])),
            "fd_readdir" => {
                let mut listing = Vec::new();
                for (next, (name, child)) in (1..).zip(node.children()?.iter()).skip(c as usize) {
                    if listing.len() as u64 >= b {
                        break;
                    }
                    listing.extend(words([
                        next,
                        child.inode,
                        name.len() as u64 | file_type(child) << 32,
                    ]));
                    listing.extend(name.as_bytes());
                }
                self.put_some([a, b, d], &listing)
            }
            "fd_renumber" | "fd_allocate" => Err(ErrorCode::Unsupported.into()),
            // Syncing, advice, flags and times, none of which has any effect here.
            _ => Ok(()),
        }
    }

    /// Reads or writes a list of buffers from `offset`, and returns the offset after them.
    fn transfer(
        &mut self,
        name: &str,
        fd: u64,
        [list, count, total_at]: [u64; 3],
        offset: u64,
    ) -> FsResult<u64> {
        let (node, mut total) = (self.file(fd)?.node.clone(), 0);
        for entry in (0..count.min(1024)).map(|index| list + 8 * index) {
            let (at, wanted) = (self.number(entry, 4)?, self.number(entry + 4, 4)?);
            let (length, from) = (
                wanted.min((CHUNK_BYTES - total) as u64),
                offset.saturating_add(total as u64),
            );
            let moved = if name.ends_with("read") {
                let bytes = node.read(from, length as usize)?;
                self.put(at, &bytes).map(|()| bytes.len())?
            } else {
                let (journal, bytes) = (self.state.journal.clone(), self.bytes(at, length)?);
                let written = if matches!(fd, 1 | 2) {
                    journal.lock().print(bytes)
                } else {
                    node.write(from, bytes)
                };
                written.map(|()| bytes.len()).map_err(FsError::trap)?
            };
            total += moved;
            if (moved as u64) < wanted {
                break;
            }
        }
        self.put_size(total_at, total)?;
        Ok(offset.saturating_add(total as u64))
    }

    fn on_path(&mut self, name: &str, [a, b, c, d, e, f, g, h, i]: [u64; 9]) -> FsResult<()> {
        let (with_lookup, plain) = ([a, c, d], [a, b, c]);
        match name {
            "path_open" => {
                let (place, writes) = (self.place(with_lookup, b)?, f & RIGHT_TO_WRITE != 0);
                let flags = [
                    OpenFlags::CREATE,
                    OpenFlags::DIRECTORY,
                    OpenFlags::EXCLUSIVE,
                    OpenFlags::TRUNCATE,
                ];
                let how = (0..)
                    .zip(flags)
                    .filter(|(bit, _)| e & 1 << bit != 0)
                    .fold(OpenFlags::empty(), |all, (_, flag)| all | flag);
                let node = self.state.vfs.open(&place, how, writes)?;
                let first = FIRST_PREOPEN + self.state.preopens.len() as u32;
                let fd = (first..MAX_OPEN as u32)
                    .find(|fd| !self.process.files.contains_key(fd))
                    .ok_or(ErrorCode::Io)?;
                self.process.files.insert(
                    fd,
                    Open {
                        node,
                        offset: 0,
                        writes,
                        appends: h & 1 != 0,
                    },
                );
                self.put_size(i, fd as usize)
            }
            "path_filestat_get" => {
                let node = self.place(with_lookup, b)?.existing()?;
                self.put(e, &stat(&node))
            }
            "path_filestat_set_times" => self.place(with_lookup, b)?.existing().map(drop),
            "path_create_directory" => self
                .place(plain, 0)
                .and_then(|at| self.state.vfs.create(&at, empty_dir()))
                .map(drop),
            "path_remove_directory" | "path_unlink_file" => {
                let place = self.place(plain, 0)?;
                self.state
                    .vfs
                    .remove(&place, name == "path_remove_directory")
            }
            "path_rename" => {
                let (from, to) = (self.place(plain, 0)?, self.place([d, e, f], 0)?);
                self.state.vfs.rename(from, to)
            }
            "path_link" => {
                let (node, to) = (
                    self.place(with_lookup, b)?.existing()?,
                    self.place([e, f, g], 0)?,
                );
                self.state.vfs.link(node, to)
            }
            "path_symlink" => {
                let (target, place) = (self.text(a, b)?, self.place([c, d, e], 0)?);
                self.state
                    .vfs
                    .create(&place, Content::Symlink(target))
                    .map(drop)
            }
            "path_readlink" => match &self.place(plain, 0)?.existing()?.content {
                Content::Symlink(target) => self.put_some([d, e, f], target.as_bytes()),
                _ => Err(ErrorCode::Invalid.into()),
            },
            _ => Err(ErrorCode::Unsupported.into()),
        }
    }
}
