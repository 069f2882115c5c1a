//! Runs the QuickJS engine of the npm package `quickjs-wasi`, a core module that opens no files.
//!
//! The boot script is given one function, `__host(call, a, b)`, which takes and returns strings.
//! The script defines `__hooks`, which the host calls to run timers and to tell of rejections.

use std::collections::HashMap;
use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{InstancePre, Linker, bail};

use super::compile::Compiled;
use super::journal::Journal;
use super::meter::{End, GuestMeter, HostFailure};
use super::quickjs_vm::{Fallible, Started, Value, Vm};
use super::vfs::Node;
use super::wasi::{Grants, State};
use super::{Host, script_calls, script_source, wasi};
use crate::base::MIB;
use crate::base::cache::Cache;
use crate::base::digest::Digest;
use crate::corpus::tree::Tree;

const INVALID_ENGINE: &str = "cannot load the JavaScript engine";
/// The most bytecode that the instances of one trial share.
const MAX_SHARED_BYTES: usize = 128 * MIB as usize;

/// The compiled engine.
#[derive(Clone)]
pub struct QuickJs {
    linked: InstancePre<State>,
    cache: Cache,
}

/// What passes from each instance of one trial to the next. They all have the same tree and site.
///
/// Bytecode comes from an instance that runs the code under test, so no other trial is given it.
#[derive(Default)]
pub struct ScriptState {
    /// What an instance has asked to have run, each in an instance of its own.
    pub tasks: Vec<String>,
    /// What the whole trial needs and does not get, whatever its tests do.
    pub unsupported: Option<String>,
    pub(super) started: Option<Started>,
    cache: Option<Cache>,
    /// By the path and options of each read-only file.
    bytecode: HashMap<[String; 2], Arc<[u8]>>,
    shared_bytes: usize,
    /// `/site` and `/tree`, which cannot change and take long to lay out.
    mounts: Vec<(&'static str, Arc<Node>)>,
}

impl Host {
    /// The engine is evalbox's own, so no error here is ever the fault of a case.
    pub fn load_quickjs(&self, wasm: &[u8]) -> anyhow::Result<QuickJs> {
        let compiled = self
            .compile(Digest::of(wasm), || Ok(wasm.to_vec()))
            .map_err(|error| error.into_anyhow().context(INVALID_ENGINE))?;
        let Compiled::Module(module) = compiled else {
            anyhow::bail!("{INVALID_ENGINE}: it is not a core module");
        };
        let link = || {
            if module.get_export("qjs_eval").is_none() {
                bail!("it is not QuickJS");
            }
            let mut linker = super::preview1::linker(&module)?;
            link_hooks(&mut linker)?;
            linker.instantiate_pre(&module)
        };
        link()
            .map(|linked| QuickJs {
                linked,
                cache: self.cache.clone(),
            })
            .map_err(|error| anyhow::Error::from(error).context(INVALID_ENGINE))
    }
}

impl QuickJs {
    /// What decides, beside the engine, how a file's source is read.
    pub const RECIPE: &[&str] = &script_source::RECIPE;

    /// Evaluates `boot`, then runs jobs and timers until the script says that it is done.
    pub fn run(
        &self,
        boot: &str,
        mut grants: Grants,
        shared: &mut ScriptState,
        meter: &mut GuestMeter,
        journal: &Journal,
    ) -> End {
        if !shared.mounts.is_empty() {
            (grants.tree, grants.site) = (Tree::default(), Tree::default());
        }
        let mut store = wasi::new_store(self.linked.module().engine(), &grants, meter, journal);
        let state = store.data_mut();
        for (name, node) in &shared.mounts {
            let mut top = state.vfs.root.children().expect("the root is a directory");
            top.insert((*name).into(), node.clone());
        }
        shared.mounts = Vec::from(["site", "tree"].map(|name| (name, state.vfs.top(name))));
        shared.cache = Some(self.cache.clone());
        state.script = std::mem::take(shared);
        let clock = state.clock.clone();
        let result = meter.run(&mut store, &clock, async |store| {
            let instance = self.linked.instantiate_async(&mut *store).await?;
            store.data_mut().instance = Some(instance);
            Vm::start(store, instance).await?.run_script(boot).await
        });
        *shared = std::mem::take(&mut store.data_mut().script);
        shared.started = None;
        match result {
            Ok(load_error) => End::Unloadable(load_error),
            Err(error) if error.is::<script_calls::Done>() => End::Returned,
            Err(error) => End::from_error(&error),
        }
    }
}

impl Vm<'_> {
    /// Returns why the tests could not be loaded. If they ran, it ends in [`script_calls::Done`].
    async fn run_script(&mut self, boot: &str) -> Fallible<String> {
        self.qjs_set_module_loader(1).await?;
        self.qjs_set_promise_rejection_handler(1).await?;
        let name = self.copy_in(b"__host").await?;
        let host = self.qjs_new_host_function(name, 6, 3).await?;
        let global = self.qjs_get_global().await?;
        self.qjs_set_prop_string(global, name, host).await?;
        let source = self.copy_in(boot.as_bytes()).await?;
        let result = self.qjs_eval(source, boot.len() as u32, name, 0).await?;
        if self.qjs_is_exception(result).await? != 0 {
            return self.fail_with_exception().await;
        }
        loop {
            match self.qjs_execute_pending_job().await? {
                1.. => {}
                0 => match self.call_hook("idle", &[]).await? {
                    None => return self.fail_with_exception().await,
                    Some(load_error) if load_error.is_empty() => {}
                    Some(load_error) => return Ok(load_error),
                },
                _ => {
                    let exception = self.qjs_get_exception().await?;
                    self.call_hook("uncaught", &[exception]).await?;
                }
            }
        }
    }

    /// Serves `__host`. `list` is the address of its `count` arguments.
    async fn serve_host_call(&mut self, count: u32, list: u32) -> Fallible<Value> {
        let mut texts: [String; 3] = Default::default();
        for index in 0..count.min(3) {
            let value = self.read_u32(list + 4 * index)?;
            texts[index as usize] = match texts[0].as_str() {
                "isProxy" => self.qjs_is_proxy(value).await?.to_string(),
                _ => self.read_string(value).await?,
            };
        }
        let [call, a, b] = texts;
        let answer = match call.as_str() {
            "compile" => return self.load_unit([a, b]).await,
            "isProxy" => Some(a),
            "fuel" => Some(self.store.get_fuel()?.to_string()),
            _ => script_calls::serve(self.store.data_mut(), [call, a, b])?,
        };
        match answer {
            Some(text) => self.new_string(&text).await,
            None => self.qjs_get_null().await,
        }
    }

    /// The value that [`script_source`] makes of a file, given its path and the options as JSON.
    /// It is a null pointer if the engine threw.
    async fn load_unit(&mut self, key: [String; 2]) -> Fallible<Value> {
        let state = self.store.data_mut();
        state.meter.check_time()?;
        if let Some(bytecode) = state.script.bytecode.get(&key).cloned() {
            return self.evaluate(&bytecode).await;
        }
        let [path, request] = &key;
        let Request { source, options } = serde_json::from_str(request)?;
        let is_fixed = source.is_none() && !path.starts_with("/tmp/");
        let source = match source {
            Some(source) => source,
            None => script_calls::read_text(state, path)?,
        };
        let cache = state.script.cache.as_ref().context("no cache")?;
        let code = script_source::expression(cache, source, options)
            .map_err(|error| HostFailure(format!("{error:#}")))?;
        let Some(bytecode) = self.compile(&code, path).await? else {
            return Ok(0);
        };
        let script = &mut self.store.data_mut().script;
        let bytes = script.shared_bytes + bytecode.len() + path.len() + request.len();
        if is_fixed && bytes <= MAX_SHARED_BYTES {
            script.shared_bytes = bytes;
            script.bytecode.insert(key, bytecode.as_slice().into());
        }
        self.evaluate(&bytecode).await
    }
}

/// How the guest wants a file compiled.
#[derive(serde::Deserialize)]
struct Request {
    /// Stands in for the file's content.
    source: Option<String>,
    options: script_source::Options,
}

/// Defines the functions that the engine imports, other than WASI's.
fn link_hooks(linker: &mut Linker<State>) -> Fallible<()> {
    linker.func_wrap_async(
        "env",
        "host_call",
        |mut caller, (_, _, _, count, list): (u32, u32, u32, u32, u32)| {
            Box::new(async move { Vm::calling(&mut caller)?.serve_host_call(count, list).await })
        },
    )?;
    // Only an `import()` in code that was made from a string gets here. The hook throws.
    linker.func_wrap_async(
        "env",
        "host_module_normalize",
        |mut caller, _: (u32, u32)| {
            Box::new(async move {
                Vm::calling(&mut caller)?.call_hook("import", &[]).await?;
                Ok(0)
            })
        },
    )?;
    linker.func_wrap_async(
        "env",
        "host_promise_rejection",
        |mut caller, (promise, reason, is_handled): (Value, Value, u32)| {
            let name = if is_handled == 0 {
                "rejected"
            } else {
                "handled"
            };
            Box::new(async move {
                let mut vm = Vm::calling(&mut caller)?;
                vm.call_hook(name, &[promise, reason]).await.map(drop)
            })
        },
    )?;
    linker.func_wrap("env", "host_module_load", |_: u32, _: u32| 0)?;
    linker.func_wrap("env", "host_interrupt", || 0)?;
    linker.func_wrap("env", "host_get_timezone_offset", |_: u32, _: u32| 0)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::cache::Cache;

    #[test]
    fn an_invalid_engine_is_a_failure_of_the_harness() {
        let temp = tempfile::tempdir().unwrap();
        let host = Host::new(Cache::at(temp.path().join("cache")).unwrap()).unwrap();
        for wasm in [&b"not WebAssembly"[..], b"\0asm\x01\0\0\0"] {
            let error = host.load_quickjs(wasm).err().unwrap();
            assert_eq!(error.to_string(), INVALID_ENGINE);
        }
    }
}
