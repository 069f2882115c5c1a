//! Serves `__host(call, a, b)`, through which the JavaScript runner reports checks and uses files.

use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::journal::{CheckStatus, Note};
use super::vfs::{Content, Node, empty_dir};
use super::wasi::State;
use crate::base::text::head;

const MAX_TASKS: usize = 10_000;
const MAX_TASK_BYTES: usize = 32 << 10;

/// Stops the engine when a test file has ended, which `process.exit` can make it do at any depth.
#[derive(Debug, thiserror::Error)]
#[error("the test file has ended")]
pub struct Done;

/// Serves one call. What `a` and `b` mean depends on the call. `None` becomes JavaScript's `null`.
pub fn serve(state: &mut State, [call, a, b]: [String; 3]) -> wasmtime::Result<Option<String>> {
    state.meter.check_time()?;
    match call.as_str() {
        "begin" => state.journal.lock().begin(a)?,
        "abandon" => state.journal.lock().current = None,
        "finish" => {
            let status: CheckStatus = serde_json::from_value(a.into())?;
            state.journal.lock().finish(status, b)?;
        }
        "lacks" => state.journal.lock().note(Note::Lacks, &a),
        "unsupported" => state.script.unsupported = Some(head(&a, 200)),
        "task" => {
            let tasks = &mut state.script.tasks;
            wasmtime::ensure!(
                tasks.len() < MAX_TASKS && a.len() < MAX_TASK_BYTES,
                "too many tests"
            );
            tasks.push(a);
        }
        "log" => state.journal.lock().print(a.as_bytes())?,
        "sleep" => state.clock.advance((a.parse::<f64>()? * 1e6) as u64),
        "done" => return Err(Done.into()),
        "exit" => return Err(I32Exit(a.parse().unwrap_or(1)).into()),
        "start" => {
            return Ok(Some(serde_json::to_string(&(
                &state.grants.args,
                state.grants.seed,
            ))?));
        }
        _ => {
            // The answer to a file call is `+` and the result, or `-` and the error's name.
            return Ok(Some(match file_call(state, &call, &a, &b) {
                Ok(text) => format!("+{text}"),
                Err(error) => format!("-{}", error.downcast()?.name()),
            }));
        }
    }
    Ok(None)
}

/// The text of a file that the guest knows to exist.
pub fn read_text(state: &mut State, path: &str) -> wasmtime::Result<String> {
    file_call(state, "text", path, "").map_err(|_| wasmtime::format_err!("cannot read {path}"))
}

/// `d` for a directory, `l` for a symlink and `f` for a file.
fn kind_of(node: &Node) -> char {
    match node.content {
        Content::Dir(_) => 'd',
        Content::Symlink(_) => 'l',
        _ => 'f',
    }
}

/// Serves a call on the virtual file system. Binary data is passed as one character for each byte.
fn file_call(state: &mut State, call: &str, path: &str, data: &str) -> FsResult<String> {
    let vfs = &mut state.vfs;
    let follows = !["remove", "rename", "readlink", "symlink"].contains(&call);
    let place = vfs.locate(&vfs.root, path.trim_start_matches('/'), follows)?;
    match call {
        "stat" => {
            let node = place.existing()?;
            Ok(format!("{} {} {}", kind_of(&node), node.len(), node.inode))
        }
        "list" => {
            let dir = place.existing()?;
            let children = dir.children()?;
            let entries = children
                .iter()
                .map(|(name, node)| format!("{}{name}", kind_of(node)));
            Ok(Vec::from_iter(entries).join("/"))
        }
        "readlink" => match &place.existing()?.content {
            Content::Symlink(target) => Ok(target.clone()),
            _ => Err(ErrorCode::Invalid.into()),
        },
        "symlink" => {
            let link = Content::Symlink(data.into());
            vfs.create(&place, link).map(|_| String::new())
        }
        "rename" => {
            let to = vfs.locate(&vfs.root, data.trim_start_matches('/'), false)?;
            vfs.rename(place, to).map(|()| String::new())
        }
        "text" | "bytes" => {
            let file = place.existing()?;
            let mut bytes = Vec::new();
            // One read returns at most one chunk.
            loop {
                bytes.extend(file.read(bytes.len() as u64, usize::MAX)?);
                if bytes.len() as u64 == file.len() {
                    break;
                }
            }
            vfs.note_opened(&file);
            Ok(match call {
                "text" => String::from_utf8_lossy(&bytes).into(),
                _ => bytes.into_iter().map(char::from).collect(),
            })
        }
        "write" => {
            let file = vfs.open(&place, OpenFlags::CREATE | OpenFlags::TRUNCATE, true)?;
            let bytes: Vec<u8> = data.chars().map(|byte| byte as u8).collect();
            let written = file.write(0, &bytes);
            written.map(|()| String::new()).map_err(FsError::trap)
        }
        "mkdir" => vfs.create(&place, empty_dir()).map(|_| String::new()),
        "remove" => {
            let is_dir = place.node.as_ref().is_some_and(|node| node.is_dir());
            vfs.remove(&place, is_dir).map(|()| String::new())
        }
        _ => Err(ErrorCode::Unsupported.into()),
    }
}
