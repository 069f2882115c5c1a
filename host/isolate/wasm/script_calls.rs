//! Serves `__host(call, a, b)`, through which the JavaScript runner reports checks and uses files.

use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::journal::{CheckStatus, Note};
use super::vfs::empty_dir;
use super::wasi::State;

/// Stops the engine when a test file has ended, which `process.exit` can make it do at any depth.
#[derive(Debug, thiserror::Error)]
#[error("the test file has ended")]
pub struct Done;

/// Serves one call. What `a` and `b` mean depends on the call. `None` becomes JavaScript's `null`.
pub fn serve(state: &mut State, [call, a, b]: [String; 3]) -> wasmtime::Result<Option<String>> {
    state.meter.check_time()?;
    match call.as_str() {
        "begin" => state.journal.lock().begin(a)?,
        "finish" => {
            let status: CheckStatus = serde_json::from_value(a.into())?;
            state.journal.lock().finish(status, b)?;
        }
        "lacks" => state.journal.lock().note(Note::Lacks, &a),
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

/// Serves a call on the virtual file system. Binary data is passed as one character for each byte.
fn file_call(state: &mut State, call: &str, path: &str, data: &str) -> FsResult<String> {
    let vfs = &mut state.vfs;
    let place = vfs.locate(&vfs.root, path.trim_start_matches('/'), call != "remove")?;
    match call {
        "kind" => {
            let is_dir = place.existing()?.is_dir();
            Ok(if is_dir { "dir" } else { "file" }.into())
        }
        "list" => {
            let dir = place.existing()?;
            let names: Vec<_> = dir.children()?.keys().cloned().collect();
            Ok(names.join("/"))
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
