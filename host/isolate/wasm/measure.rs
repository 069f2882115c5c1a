//! Components of the `measure` world.

use anyhow::Result;

pub use self::bindings::exports::evalbox::guest::measuring;
use super::meter::MemoryMeter;
use super::{BadGuest, Host, pure};

mod bindings {
    wasmtime::component::bindgen!({ path: "wit", world: "measure", exports: { default: async } });
}

pub struct Measure(bindings::MeasurePre<MemoryMeter>);

impl Host {
    pub fn measure(&self, wasm: &[u8]) -> Result<Measure> {
        let measure = bindings::MeasurePre::new(self.pure(wasm, "measure")?);
        Ok(Measure(measure.map_err(|e| {
            BadGuest::because("it is not a `measure` of evalbox:guest@1", e)
        })?))
    }
}

impl Measure {
    /// The error says why there are no numbers.
    pub fn take(&self, attempt: &measuring::Attempt) -> Result<Vec<measuring::Number>, String> {
        pure::call(self.0.engine(), "measure", async |store| {
            let measure = self.0.instantiate_async(&mut *store).await?;
            measure
                .evalbox_guest_measuring()
                .call_measure(store, attempt)
                .await
        })?
    }
}
