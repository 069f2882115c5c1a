//! Loads and calls components of the `grader` world.

use wasmtime::Store;

pub use self::bindings::exports::evalbox::guest::grading;
use super::meter::MemoryMeter;
use super::{CallError, Host, LoadError, pure};

mod bindings {
    wasmtime::component::bindgen!({ path: "wit", world: "grader", exports: { default: async } });
}

/// A compiled grader. Each call runs in a new instance.
pub struct Grader(bindings::GraderPre<MemoryMeter>);

impl Host {
    pub fn load_grader(&self, wasm: &[u8]) -> Result<Grader, LoadError> {
        let linked = self.link_pure(wasm, "grader")?;
        bindings::GraderPre::new(linked)
            .map(Grader)
            .map_err(|error| {
                LoadError::bad_guest_because("it is not a `grader` of evalbox:guest@1", error)
            })
    }
}

impl Grader {
    /// Returns the component's grades, without checking them.
    pub fn grade(&self, review: &grading::Review) -> Result<grading::Grades, CallError> {
        self.call(async |grader, store| grader.call_grade(store, review).await)?
            .map_err(CallError::Returned)
    }

    /// Splits each text into the terms that the grader compares.
    pub fn normalise(&self, texts: &[&str]) -> Result<Vec<Vec<String>>, CallError> {
        self.call(async |grader, store| {
            let mut terms = Vec::new();
            for text in texts {
                terms.push(grader.call_normalise(&mut *store, text).await?);
            }
            Ok(terms)
        })
    }

    fn call<T>(
        &self,
        call: impl AsyncFnOnce(&grading::Guest, &mut Store<MemoryMeter>) -> wasmtime::Result<T>,
    ) -> Result<T, CallError> {
        pure::call(self.0.engine(), "grader", async |store| {
            let grader = self.0.instantiate_async(&mut *store).await?;
            call(grader.evalbox_guest_grading(), store).await
        })
    }
}
