//! What `__host(call, a, b)` does for the JavaScript runner: the same grants as any other oracle's.

use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::journal::{CheckStatus, Note};
use super::vfs::empty_dir;
use super::wasi::State;

pub fn serve(state: &mut State, [call, a, b]: [String; 3]) -> wasmtime::Result<Option<String>> {
    state.budget.check_time()?;
    match call.as_str() {
        "begin" => state.journal.lock().begin(a)?,
        "finish" => {
            let status: CheckStatus = serde_json::from_value(a.into())?;
            state.journal.lock().finish(status, b)?;
        }
        "lacks" => state.journal.lock().note(Note::Lacks, &a),
        "log" => state.journal.lock().print(a.as_bytes())?,
        "sleep" => state.clock.advance((a.parse::<f64>()? * 1e6) as u64),
        "exit" => return Err(I32Exit(a.parse().unwrap_or(1)).into()),
        "start" => {
            return Ok(Some(serde_json::to_string(&(
                &state.grants.args,
                state.grants.seed,
            ))?));
        }
        _ => {
            // A file call's answer starts with `+`, or with `-` and the error's name.
            return Ok(Some(match file_call(state, &call, &a, &b) {
                Ok(text) => format!("+{text}"),
                Err(error) => format!("-{}", error.downcast()?.name()),
            }));
        }
    }
    Ok(None)
}

/// Bytes travel as one character each.
fn file_call(state: &mut State, call: &str, path: &str, data: &str) -> FsResult<String> {
    let vfs = &mut state.vfs;
    let place = vfs.locate(&vfs.root, path.trim_start_matches('/'), call != "remove")?;
    match call {
        "kind" => Ok(if place.existing()?.is_dir() {
            "dir"
        } else {
            "file"
        }
        .into()),
        "list" => {
            let dir = place.existing()?;
            let names: Vec<_> = dir.children()?.keys().cloned().collect();
            Ok(names.join("/"))
        }
        "text" | "bytes" => {
            let (file, mut bytes) = (place.existing()?, Vec::new());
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
