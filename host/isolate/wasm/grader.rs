//! Components of the `grader` world.

use anyhow::Result;
use wasmtime::Store;

pub use self::bindings::exports::evalbox::guest::grading;
use super::meter::MemoryMeter;
use super::{BadGuest, Host, pure};

mod bindings {
    wasmtime::component::bindgen!({ path: "wit", world: "grader", exports: { default: async } });
}

pub struct Grader(bindings::GraderPre<MemoryMeter>);

impl Host {
    pub fn grader(&self, wasm: &[u8]) -> Result<Grader> {
        let grader = bindings::GraderPre::new(self.pure(wasm, "grader")?);
        Ok(Grader(grader.map_err(|e| {
            BadGuest::because("it is not a `grader` of evalbox:guest@1", e)
        })?))
    }
}

impl Grader {
    /// The error says why the review is ungraded.
    pub fn grade(&self, review: &grading::Review) -> Result<grading::Grades, String> {
        self.call(async |grader, store| grader.call_grade(store, review).await)?
    }

    /// The terms of each text.
    pub fn normalise(&self, texts: &[&str]) -> Result<Vec<Vec<String>>, String> {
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
    ) -> Result<T, String> {
        pure::call(self.0.engine(), "grader", async |store| {
            let grader = self.0.instantiate_async(&mut *store).await?;
            call(grader.evalbox_guest_grading(), store).await
        })
    }
}
