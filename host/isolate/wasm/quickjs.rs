//! The QuickJS engine of the npm package `quickjs-wasi`: a core module that opens no files.
//!
//! The script that it boots gets one function, `__host(call, a, b)`, over strings. It
//! defines `__hooks`, through which we ask it to resolve and load modules and to run timers.

use anyhow::Result;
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

type Fallible<T> = wasmtime::Result<T>;

#[derive(Clone)]
pub struct QuickJs(InstancePre<State>);

impl Host {
    pub fn quickjs(&self, wasm: &[u8]) -> Result<QuickJs> {
        let Compiled::Module(module) = self.compile(Digest::of(wasm), || Ok(wasm.to_vec()))? else {
            anyhow::bail!("the JavaScript engine is not a core module");
        };
        let mut linker = super::preview1::linker(&module)?;
        link_hooks(&mut linker)?;
        Ok(QuickJs(linker.instantiate_pre(&module)?))
    }
}

impl QuickJs {
    /// Evaluates `boot`, then runs jobs and timers until the script has none left.
    pub fn run(
        &self,
        boot: &str,
        grants: &Grants,
        budget: &mut GuestMeter,
        journal: &Journal,
    ) -> End {
        let mut store = wasi::store(self.0.module().engine(), grants, budget, journal);
        let clock = store.data().clock.clone();
        let result = budget.spend(&mut store, &clock, async |store| {
            let instance = self.0.instantiate_async(&mut *store).await?;
            store.data_mut().module = Some(instance);
            Vm::new(store)?.main(boot).await
        });
        match result {
            Ok(problem) if problem.is_empty() => End::Returned,
            Ok(problem) => End::Unloadable(problem),
            Err(error) => End::of(&error),
        }
    }
}

/// A JavaScript value is a pointer, which its owner must free.
type Value = u32;

struct Vm<'a> {
    store: StoreContextMut<'a, State>,
    instance: Instance,
    memory: Memory,
}

impl<'a> Vm<'a> {
    fn new(store: &'a mut impl AsContextMut<Data = State>) -> Fallible<Self> {
        let mut store = store.as_context_mut();
        let instance = store.data().module.context("the engine has not started")?;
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

    /// Copies bytes into the engine's heap, with a NUL after them.
    async fn put(&mut self, bytes: &[u8]) -> Fallible<u32> {
        let at: u32 = self.call("wasm_malloc", bytes.len() as u32 + 1).await?;
        self.memory
            .write(&mut self.store, at as usize, &[bytes, &[0]].concat())?;
        Ok(at)
    }

    fn from(&self, at: u32) -> Fallible<&[u8]> {
        self.memory
            .data(&self.store)
            .get(at as usize..)
            .context("a bad pointer")
    }

    fn word(&self, at: u32) -> Fallible<u32> {
        Ok(u32::from_le_bytes(
            *self.from(at)?.first_chunk().context("a bad pointer")?,
        ))
    }

    fn c_string(&self, at: u32) -> Fallible<String> {
        Ok(std::ffi::CStr::from_bytes_until_nul(self.from(at)?)?
            .to_string_lossy()
            .into())
    }

    async fn string(&mut self, text: &str) -> Fallible<Value> {
        let at = self.put(text.as_bytes()).await?;
        let value = self.call("qjs_new_string", (at, text.len() as u32)).await?;
        self.call::<_, ()>("wasm_free", at).await?;
        Ok(value)
    }

    async fn text(&mut self, value: Value) -> Fallible<String> {
        let length_at = self.put(&[0; 4]).await?;
        let at: u32 = self.call("qjs_get_string_len", (value, length_at)).await?;
        let bytes = self.from(at)?.get(..self.word(length_at)? as usize);
        let text = String::from_utf8_lossy(bytes.context("a bad string")?).into();
        self.call::<_, ()>("qjs_free_cstring", at).await?;
        self.call::<_, ()>("wasm_free", length_at).await?;
        Ok(text)
    }

    /// Calls `__hooks(name, ...values)`, and frees the values. None means that it threw.
    async fn hook(&mut self, name: &str, values: &[Value]) -> Fallible<Option<String>> {
        let global: Value = self.call("qjs_get_global", ()).await?;
        let key = self.put(b"__hooks").await?;
        let hooks: Value = self.call("qjs_get_prop_string", (global, key)).await?;
        let values = [&[self.string(name).await?], values].concat();
        let list: Vec<u8> = values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect();
        let list = self.put(&list).await?;
        let result = self
            .call("qjs_call", (hooks, global, values.len() as u32, list))
            .await?;
        let text = match self.call::<Value, u32>("qjs_is_exception", result).await? {
            0 => Some(self.text(result).await?),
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

    async fn thrown<T>(&mut self) -> Fallible<T> {
        let exception = self.call("qjs_get_exception", ()).await?;
        bail!("the runner threw {}", self.text(exception).await?)
    }

    /// Returns why the tests could not be loaded, or nothing.
    async fn main(&mut self, boot: &str) -> Fallible<String> {
        self.call::<_, ()>("_initialize", ()).await?;
        self.call::<_, i32>("qjs_init", ()).await?;
        self.call::<_, ()>("qjs_set_max_stack_size", STACK_BYTES)
            .await?;
        self.call::<_, ()>("qjs_set_module_loader", 1).await?;
        self.call::<_, ()>("qjs_set_promise_rejection_handler", 1)
            .await?;
        let name = self.put(b"__host").await?;
        let host: Value = self.call("qjs_new_host_function", (name, 6, 3)).await?;
        let global: Value = self.call("qjs_get_global", ()).await?;
        self.call::<_, i32>("qjs_set_prop_string", (global, name, host))
            .await?;
        let source = self.put(boot.as_bytes()).await?;
        let result = self
            .call("qjs_eval", (source, boot.len() as u32, name, 0))
            .await?;
        if self.call::<Value, u32>("qjs_is_exception", result).await? != 0 {
            return self.thrown().await;
        }
        loop {
            while self.call::<_, u32>("qjs_is_job_pending", ()).await? != 0 {
                if self.call::<_, i32>("qjs_execute_pending_job", ()).await? < 0 {
                    let exception = self.call("qjs_get_exception", ()).await?;
                    self.hook("uncaught", &[exception]).await?;
                }
            }
            let Some(state) = self.hook("idle", &[]).await? else {
                return self.thrown().await;
            };
            if let Some(problem) = state.strip_prefix("done:") {
                return Ok(problem.to_owned());
            }
        }
    }

    /// Hands the hook's string to the engine, or null with the hook's exception pending.
    async fn module_hook(&mut self, name: &str, names: &[u32]) -> Fallible<(u32, usize)> {
        let mut values = Vec::new();
        for &at in names {
            values.push(self.string(&self.c_string(at)?).await?);
        }
        match self.hook(name, &values).await? {
            Some(text) => Ok((self.put(text.as_bytes()).await?, text.len())),
            None => Ok((0, 0)),
        }
    }

    async fn serve(&mut self, count: u32, list: u32) -> Fallible<Value> {
        let mut texts: [String; 3] = Default::default();
        for (text, index) in texts.iter_mut().zip(0..count) {
            *text = self.text(self.word(list + 4 * index)?).await?;
        }
        match script_calls::serve(self.store.data_mut(), texts)? {
            Some(text) => self.string(&text).await,
            None => self.call("qjs_get_null", ()).await,
        }
    }
}

fn link_hooks(linker: &mut Linker<State>) -> Fallible<()> {
    linker.func_wrap_async(
        "env",
        "host_call",
        |mut caller, call: (u32, u32, u32, u32, u32)| {
            Box::new(async move { Vm::new(&mut caller)?.serve(call.3, call.4).await })
        },
    )?;
    linker.func_wrap_async(
        "env",
        "host_module_normalize",
        |mut caller, (base, name): (u32, u32)| {
            Box::new(async move {
                Ok(Vm::new(&mut caller)?
                    .module_hook("resolve", &[base, name])
                    .await?
                    .0)
            })
        },
    )?;
    linker.func_wrap_async(
        "env",
        "host_module_load",
        |mut caller, (name, length_at): (u32, u32)| {
            Box::new(async move {
                let mut vm = Vm::new(&mut caller)?;
                let (source, length) = vm.module_hook("load", &[name]).await?;
                vm.memory
                    .write(vm.store, length_at as usize, &(length as u32).to_le_bytes())?;
                Ok(source)
            })
        },
    )?;
    linker.func_wrap_async(
        "env",
        "host_promise_rejection",
        |mut caller, call: (u32, u32, u32)| {
            let name = if call.2 == 0 { "rejected" } else { "handled" };
            Box::new(async move {
                Vm::new(&mut caller)?
                    .hook(name, &[call.0, call.1])
                    .await
                    .map(drop)
            })
        },
    )?;
    linker.func_wrap("env", "host_interrupt", || 0)?;
    linker.func_wrap("env", "host_get_timezone_offset", |_: u32, _: u32| 0)?;
    Ok(())
}
