//! Components of the `grader` world, which are granted nothing at all.

use anyhow::Result;
use wasmtime::Store;
use wasmtime::component::Linker;

pub use self::bindings::exports::evalbox::guest::grading;
use super::compile::Compiled;
use super::meter::{End, MemoryMeter};
use super::{BadGuest, Host};
use crate::base::digest::Digest;
use crate::base::limits::Limits;

mod bindings {
    wasmtime::component::bindgen!({ path: "wit", world: "grader", exports: { default: async } });
}

/// Stated in `wit/grader.wit`.
fn limits() -> Limits {
    Limits {
        fuel: 20_000_000_000,
        memory_mib: 512,
        ..Limits::default()
    }
}

pub struct Grader(bindings::GraderPre<MemoryMeter>);

impl Host {
    pub fn grader(&self, wasm: &[u8]) -> Result<Grader> {
        let Compiled::Component(component) =
            self.compile(Digest::of(wasm), || Ok(wasm.to_vec()))?
        else {
            return Err(BadGuest(
                "it is a core module, not a component of the `grader` world".into(),
            )
            .into());
        };
        let linked = Linker::new(&self.engine).instantiate_pre(&component);
        let linked = linked.map_err(|e| BadGuest::because("a grader must import nothing", e))?;
        let grader = bindings::GraderPre::new(linked);
        let what = "it is not a `grader` of evalbox:guest@1";
        Ok(Grader(grader.map_err(|e| BadGuest::because(what, e))?))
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
        let limits = limits();
        let mut store = Store::new(self.0.engine(), MemoryMeter::new(limits.memory_mib));
        store.limiter(|meter| meter);
        let mut budget = super::Budget::new(limits);
        let graded = budget.spend(&mut store, &Default::default(), async |store| {
            let grader = self.0.instantiate_async(&mut *store).await?;
            call(grader.evalbox_guest_grading(), store).await
        });
        graded.map_err(|error| match End::of(&error) {
            End::Limit(limit) => format!("the grader {}", limits.describe(limit)),
            _ => format!("the grader trapped: {}", error.root_cause()),
        })
    }
}
