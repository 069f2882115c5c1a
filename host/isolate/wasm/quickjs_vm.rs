//! Calls the exports of the npm package `quickjs-wasi`, and passes strings to and from it.

use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{AsContextMut, Global, Instance, Memory, StoreContextMut, TypedFunc, Val, bail};

use super::wasi::State;

/// Past this, recursion throws a `RangeError`. It allows about 8,000 plain calls, and Node about
/// 11,000. It must stay below Node's, or code that overflows there could pass here.
const STACK_BYTES: u32 = 2 << 20;
/// Room for the engine's own calls beyond that limit.
const SPARE_STACK_BYTES: u32 = 1 << 20;

pub type Fallible<T> = wasmtime::Result<T>;
/// A JavaScript value is a pointer, which its owner must free.
pub type Value = u32;

/// Declares [`Exports`], and a method of [`Vm`] for each function.
macro_rules! exports {
    ($($name:ident($($parameter:ident),*) -> $result:ty;)*) => {
        /// The engine's functions, looked up once.
        pub struct Exports {
            memory: Memory,
            stack_pointer: Global,
            $($name: TypedFunc<($(exports!(@pointer $parameter),)*), $result>,)*
        }

        impl Exports {
            pub fn of(instance: Instance, mut store: impl AsContextMut) -> Fallible<Self> {
                Ok(Self {
                    memory: instance.get_memory(&mut store, "memory").context("no memory")?,
                    stack_pointer: instance
                        .get_global(&mut store, "__stack_pointer")
                        .context("no stack")?,
                    $($name: instance.get_typed_func(&mut store, stringify!($name))?,)*
                })
            }
        }

        impl Vm<'_> {
            $(pub async fn $name(&mut self, $($parameter: u32),*) -> Fallible<$result> {
                self.exports.$name.call_async(&mut self.store, ($($parameter,)*)).await
            })*
        }
    };
    (@pointer $parameter:ident) => { u32 };
}

exports! {
    _initialize() -> ();
    qjs_init() -> i32;
    qjs_set_max_stack_size(bytes) -> ();
    qjs_set_module_loader(is_on) -> ();
    qjs_set_promise_rejection_handler(is_on) -> ();
    qjs_new_host_function(name, length, parameters) -> Value;
    qjs_get_global() -> Value;
    qjs_get_null() -> Value;
    qjs_get_prop_string(object, name) -> Value;
    qjs_set_prop_string(object, name, value) -> i32;
    qjs_eval(source, length, name, flags) -> Value;
    qjs_compile(source, length, name, flags, write_flags, length_at) -> u32;
    qjs_eval_bytecode(bytes, length) -> Value;
    qjs_call(function, this, count, list) -> Value;
    qjs_is_exception(value) -> u32;
    qjs_is_proxy(value) -> u32;
    qjs_get_exception() -> Value;
    qjs_execute_pending_job() -> i32;
    qjs_new_string(bytes, length) -> Value;
    qjs_get_string_len(value, length_at) -> u32;
    qjs_free_cstring(bytes) -> ();
    qjs_free_value(value) -> ();
    wasm_malloc(length) -> u32;
    wasm_free(bytes) -> ();
}

/// What the host keeps of a started engine.
pub struct Started {
    exports: Arc<Exports>,
    /// Four bytes of the engine's memory, in which its functions leave a length.
    length_at: u32,
}

/// A running engine.
pub struct Vm<'a> {
    pub store: StoreContextMut<'a, State>,
    exports: Arc<Exports>,
    length_at: u32,
}

impl<'a> Vm<'a> {
    pub async fn start(
        store: &'a mut impl AsContextMut<Data = State>,
        instance: Instance,
    ) -> Fallible<Self> {
        let mut store = store.as_context_mut();
        let exports = Arc::new(Exports::of(instance, &mut store)?);
        let mut vm = Self {
            store,
            exports: exports.clone(),
            length_at: 0,
        };
        vm._initialize().await?;
        // The engine's own stack has 1 MiB, so it gets a larger one from its heap.
        let size = STACK_BYTES + SPARE_STACK_BYTES;
        let top = (vm.wasm_malloc(size).await? + size) & !15;
        let pointer = exports.stack_pointer;
        pointer.set(&mut vm.store, Val::I32(top as i32))?;
        vm.qjs_init().await?;
        vm.qjs_set_max_stack_size(STACK_BYTES).await?;
        let length_at = vm.wasm_malloc(4).await?;
        vm.length_at = length_at;
        vm.store.data_mut().script.started = Some(Started { exports, length_at });
        Ok(vm)
    }

    /// The engine that has called the host.
    pub fn calling(store: &'a mut impl AsContextMut<Data = State>) -> Fallible<Self> {
        let store = store.as_context_mut();
        let started = store.data().script.started.as_ref();
        let started = started.context("the engine has not started")?;
        Ok(Self {
            exports: started.exports.clone(),
            length_at: started.length_at,
            store,
        })
    }

    /// Copies bytes into the engine's heap with a NUL after them, and returns their address.
    pub async fn copy_in(&mut self, bytes: &[u8]) -> Fallible<u32> {
        let at = self.wasm_malloc(bytes.len() as u32 + 1).await?;
        let memory = self.exports.memory;
        memory.write(&mut self.store, at as usize, bytes)?;
        memory.write(&mut self.store, at as usize + bytes.len(), &[0])?;
        Ok(at)
    }

    fn bytes_at(&self, at: u32, length: u32) -> Fallible<&[u8]> {
        let memory = self.exports.memory.data(&self.store);
        let range = at as usize..at as usize + length as usize;
        memory.get(range).context("a bad pointer")
    }

    pub fn read_u32(&self, at: u32) -> Fallible<u32> {
        Ok(u32::from_le_bytes(self.bytes_at(at, 4)?.try_into()?))
    }

    pub async fn new_string(&mut self, text: &str) -> Fallible<Value> {
        let at = self.copy_in(text.as_bytes()).await?;
        let value = self.qjs_new_string(at, text.len() as u32).await?;
        self.wasm_free(at).await?;
        Ok(value)
    }

    pub async fn read_string(&mut self, value: Value) -> Fallible<String> {
        let at = self.qjs_get_string_len(value, self.length_at).await?;
        let bytes = self.bytes_at(at, self.read_u32(self.length_at)?)?;
        let text = String::from_utf8_lossy(bytes).into();
        self.qjs_free_cstring(at).await?;
        Ok(text)
    }

    /// The bytecode of a script. Returns `None` if the engine threw.
    pub async fn compile(&mut self, code: &str, file: &str) -> Fallible<Option<Vec<u8>>> {
        let source = self.copy_in(code.as_bytes()).await?;
        let name = self.copy_in(file.as_bytes()).await?;
        let at = self
            .qjs_compile(source, code.len() as u32, name, 0, 0, self.length_at)
            .await?;
        let bytecode = match at {
            0 => None,
            _ => Some(self.bytes_at(at, self.read_u32(self.length_at)?)?.to_vec()),
        };
        for bytes in [source, name, at] {
            self.wasm_free(bytes).await?;
        }
        Ok(bytecode)
    }

    pub async fn evaluate(&mut self, bytecode: &[u8]) -> Fallible<Value> {
        let at = self.copy_in(bytecode).await?;
        let value = self.qjs_eval_bytecode(at, bytecode.len() as u32).await?;
        self.wasm_free(at).await?;
        Ok(value)
    }

    /// Calls `__hooks(name, ...values)`, and frees the values. Returns `None` if it threw.
    pub async fn call_hook(&mut self, name: &str, values: &[Value]) -> Fallible<Option<String>> {
        let global = self.qjs_get_global().await?;
        let key = self.copy_in(b"__hooks").await?;
        let hooks = self.qjs_get_prop_string(global, key).await?;
        let values = [&[self.new_string(name).await?], values].concat();
        let list = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        let list = self.copy_in(&list).await?;
        let count = values.len() as u32;
        let result = self.qjs_call(hooks, global, count, list).await?;
        let text = match self.qjs_is_exception(result).await? {
            0 => Some(self.read_string(result).await?),
            _ => None,
        };
        for value in values.into_iter().chain([global, hooks, result]) {
            self.qjs_free_value(value).await?;
        }
        for at in [key, list] {
            self.wasm_free(at).await?;
        }
        Ok(text)
    }

    pub async fn fail_with_exception<T>(&mut self) -> Fallible<T> {
        let exception = self.qjs_get_exception().await?;
        bail!("the runner threw {}", self.read_string(exception).await?)
    }
}
