//! Runs the QuickJS engine of the npm package `quickjs-wasi`, a core module that opens no files.
//!
//! The boot script is given one function, `__host(call, a, b)`, which takes and returns strings.
//! The script defines `__hooks`, which the host calls to resolve and load modules and to run timers.

use wasmtime::error::Context;
use wasmtime::{
    AsContextMut, Instance, InstancePre, Linker, Memory, StoreContextMut, WasmParams, WasmResults,
    bail,
};

use super::compile::Compiled;
use super::journal::Journal;
use super::meter::{End, GuestMeter};
use super::wasi::{Grants, State};
use super::{Host, script_calls, wasi};
use crate::base::digest::Digest;

/// The most that the engine's 1 MiB stack allows. Past it, recursion throws a `RangeError`.
const STACK_BYTES: u32 = 512 << 10;

const INVALID_ENGINE: &str = "cannot load the JavaScript engine";

type Fallible<T> = wasmtime::Result<T>;

/// The compiled engine.
#[derive(Clone)]
pub struct QuickJs(InstancePre<State>);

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
            .map(QuickJs)
            .map_err(|error| anyhow::Error::from(error).context(INVALID_ENGINE))
    }
}

impl QuickJs {
    /// Evaluates `boot`, then runs jobs and timers until the script says that it is done.
    pub fn run(
        &self,
        boot: &str,
        grants: &Grants,
        meter: &mut GuestMeter,
        journal: &Journal,
    ) -> End {
        let mut store = wasi::new_store(self.0.module().engine(), grants, meter, journal);
        let clock = store.data().clock.clone();
        let result = meter.run(&mut store, &clock, async |store| {
            let instance = self.0.instantiate_async(&mut *store).await?;
            store.data_mut().instance = Some(instance);
            Vm::new(store)?.run_script(boot).await
        });
        match result {
            Ok(load_error) => End::Unloadable(load_error),
            Err(error) if error.is::<script_calls::Done>() => End::Returned,
            Err(error) => End::from_error(&error),
        }
    }
}

/// A JavaScript value is a pointer, which its owner must free.
type Value = u32;

/// A running engine, with helpers to call its exports and to use its memory.
struct Vm<'a> {
    store: StoreContextMut<'a, State>,
    instance: Instance,
    memory: Memory,
}

impl<'a> Vm<'a> {
    fn new(store: &'a mut impl AsContextMut<Data = State>) -> Fallible<Self> {
        let mut store = store.as_context_mut();
        let instance = store
            .data()
            .instance
            .context("the engine has not started")?;
        let memory = instance
            .get_memory(&mut store, "memory")
            .context("no memory")?;
        Ok(Self {
            store,
            instance,
            memory,
        })
    }

    async fn call<P, R>(&mut self, name: &str, params: P) -> Fallible<R>
    where
        P: WasmParams + Sync,
        R: WasmResults + Sync,
    {
        let function = self.instance.get_typed_func(&mut self.store, name)?;
        function.call_async(&mut self.store, params).await
    }

    /// Copies bytes into the engine's heap with a NUL after them, and returns their address.
    async fn copy_in(&mut self, bytes: &[u8]) -> Fallible<u32> {
        let at: u32 = self.call("wasm_malloc", bytes.len() as u32 + 1).await?;
        self.memory
            .write(&mut self.store, at as usize, &[bytes, &[0]].concat())?;
        Ok(at)
    }

    fn memory_from(&self, at: u32) -> Fallible<&[u8]> {
        self.memory
            .data(&self.store)
            .get(at as usize..)
            .context("a bad pointer")
    }

    fn read_u32(&self, at: u32) -> Fallible<u32> {
        Ok(u32::from_le_bytes(
            *self
                .memory_from(at)?
                .first_chunk()
                .context("a bad pointer")?,
        ))
    }

    fn read_c_string(&self, at: u32) -> Fallible<String> {
        Ok(std::ffi::CStr::from_bytes_until_nul(self.memory_from(at)?)?
            .to_string_lossy()
            .into())
    }

    async fn new_string(&mut self, text: &str) -> Fallible<Value> {
        let at = self.copy_in(text.as_bytes()).await?;
        let value = self.call("qjs_new_string", (at, text.len() as u32)).await?;
        self.call::<_, ()>("wasm_free", at).await?;
        Ok(value)
    }

    async fn read_string(&mut self, value: Value) -> Fallible<String> {
        let length_at = self.copy_in(&[0; 4]).await?;
        let at: u32 = self.call("qjs_get_string_len", (value, length_at)).await?;
        let bytes = self
            .memory_from(at)?
            .get(..self.read_u32(length_at)? as usize);
        let text = String::from_utf8_lossy(bytes.context("a bad string")?).into();
        self.call::<_, ()>("qjs_free_cstring", at).await?;
        self.call::<_, ()>("wasm_free", length_at).await?;
        Ok(text)
    }

    /// Calls `__hooks(name, ...values)`, and frees the values. Returns `None` if it threw.
    async fn call_hook(&mut self, name: &str, values: &[Value]) -> Fallible<Option<String>> {
        let global: Value = self.call("qjs_get_global", ()).await?;
        let key = self.copy_in(b"__hooks").await?;
        let hooks: Value = self.call("qjs_get_prop_string", (global, key)).await?;
        let values = [&[self.new_string(name).await?], values].concat();
        let list: Vec<u8> = values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect();
        let list = self.copy_in(&list).await?;
        let result = self
            .call("qjs_call", (hooks, global, values.len() as u32, list))
            .await?;
        let text = match self.call::<Value, u32>("qjs_is_exception", result).await? {
            0 => Some(self.read_string(result).await?),
            _ => None,
        };
        for value in values.into_iter().chain([global, hooks, result]) {
            self.call::<_, ()>("qjs_free_value", value).await?;
        }
        for at in [key, list] {
            self.call::<_, ()>("wasm_free", at).await?;
        }
        Ok(text)
    }

    async fn fail_with_exception<T>(&mut self) -> Fallible<T> {
        let exception = self.call("qjs_get_exception", ()).await?;
        bail!("the runner threw {}", self.read_string(exception).await?)
    }

    /// Returns why the tests could not be loaded. If they ran, it ends in [`script_calls::Done`].
    async fn run_script(&mut self, boot: &str) -> Fallible<String> {
        self.call::<_, ()>("_initialize", ()).await?;
        self.call::<_, i32>("qjs_init", ()).await?;
        self.call::<_, ()>("qjs_set_max_stack_size", STACK_BYTES)
            .await?;
        self.call::<_, ()>("qjs_set_module_loader", 1).await?;
        self.call::<_, ()>("qjs_set_promise_rejection_handler", 1)
            .await?;
        let name = self.copy_in(b"__host").await?;
        let host: Value = self.call("qjs_new_host_function", (name, 6, 3)).await?;
        let global: Value = self.call("qjs_get_global", ()).await?;
        self.call::<_, i32>("qjs_set_prop_string", (global, name, host))
            .await?;
        let source = self.copy_in(boot.as_bytes()).await?;
        let result = self
            .call("qjs_eval", (source, boot.len() as u32, name, 0))
            .await?;
        if self.call::<Value, u32>("qjs_is_exception", result).await? != 0 {
            return self.fail_with_exception().await;
        }
        loop {
            while self.call::<_, u32>("qjs_is_job_pending", ()).await? != 0 {
                if self.call::<_, i32>("qjs_execute_pending_job", ()).await? < 0 {
                    let exception = self.call("qjs_get_exception", ()).await?;
                    self.call_hook("uncaught", &[exception]).await?;
                }
            }
            let Some(load_error) = self.call_hook("idle", &[]).await? else {
                return self.fail_with_exception().await;
            };
            if !load_error.is_empty() {
                return Ok(load_error);
            }
        }
    }

    /// Calls a hook with C strings, and returns the address and length of its answer. If the hook
    /// threw, the address is null and the exception is left for the engine.
    async fn call_module_hook(&mut self, name: &str, names: &[u32]) -> Fallible<(u32, usize)> {
        let mut values = Vec::new();
        for &at in names {
            values.push(self.new_string(&self.read_c_string(at)?).await?);
        }
        match self.call_hook(name, &values).await? {
            Some(text) => Ok((self.copy_in(text.as_bytes()).await?, text.len())),
            None => Ok((0, 0)),
        }
    }

    /// Serves `__host`. `list` is the address of its `count` arguments.
    async fn serve_host_call(&mut self, count: u32, list: u32) -> Fallible<Value> {
        let mut texts: [String; 3] = Default::default();
        for (text, index) in texts.iter_mut().zip(0..count) {
            *text = self.read_string(self.read_u32(list + 4 * index)?).await?;
        }
        match script_calls::serve(self.store.data_mut(), texts)? {
            Some(text) => self.new_string(&text).await,
            None => self.call("qjs_get_null", ()).await,
        }
    }
}

/// Defines the functions that the engine imports, other than WASI's.
fn link_hooks(linker: &mut Linker<State>) -> Fallible<()> {
    linker.func_wrap_async(
        "env",
        "host_call",
        |mut caller, (_, _, _, count, list): (u32, u32, u32, u32, u32)| {
            Box::new(async move { Vm::new(&mut caller)?.serve_host_call(count, list).await })
        },
    )?;
    linker.func_wrap_async(
        "env",
        "host_module_normalize",
        |mut caller, (base, name): (u32, u32)| {
            Box::new(async move {
                let mut vm = Vm::new(&mut caller)?;
                let (resolved, _) = vm.call_module_hook("resolve", &[base, name]).await?;
                Ok(resolved)
            })
        },
    )?;
    linker.func_wrap_async(
        "env",
        "host_module_load",
        |mut caller, (name, length_at): (u32, u32)| {
            Box::new(async move {
                let mut vm = Vm::new(&mut caller)?;
                let (source, length) = vm.call_module_hook("load", &[name]).await?;
                vm.memory
                    .write(vm.store, length_at as usize, &(length as u32).to_le_bytes())?;
                Ok(source)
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
                Vm::new(&mut caller)?
                    .call_hook(name, &[promise, reason])
                    .await
                    .map(drop)
            })
        },
    )?;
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
