//! Loads and calls components of the `measure` world.

pub use self::bindings::exports::evalbox::guest::measuring;
use super::meter::MemoryMeter;
use super::{Host, LoadError, pure};

mod bindings {
    wasmtime::component::bindgen!({ path: "wit", world: "measure", exports: { default: async } });
}

/// A compiled measure. Each call runs in a new instance.
pub struct Measure(bindings::MeasurePre<MemoryMeter>);

impl Host {
    pub fn measure(&self, wasm: &[u8]) -> Result<Measure, LoadError> {
        let linked = self.link_pure(wasm, "measure")?;
        bindings::MeasurePre::new(linked)
            .map(Measure)
            .map_err(|error| {
                LoadError::bad_guest_because("it is not a `measure` of evalbox:guest@1", error)
            })
    }
}

impl Measure {
    /// Measures one attempt. The error is the text that is recorded in place of the numbers.
    pub fn take(&self, attempt: &measuring::Attempt) -> Result<Vec<measuring::Number>, String> {
        pure::call(self.0.engine(), "measure", async |store| {
            let measure = self.0.instantiate_async(&mut *store).await?;
            measure
                .evalbox_guest_measuring()
                .call_measure(store, attempt)
                .await
        })
        .map_err(|error| error.to_string())?
    }
}
