//! The `oracle` world: functions that read the tree and assert.
//!
//! ```no_run
//! use evalbox_sdk::oracle::read_text;
//!
//! fn the_port_is_unprivileged() {
//!     assert!(read_text("port.txt").trim().parse::<u16>().unwrap() > 1023);
//! }
//!
//! evalbox_sdk::checks!(the_port_is_unprivileged);
//! ```

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "oracle",
        pub_export_macro: true,
        export_macro_name: "export_oracle",
        default_bindings_module: "evalbox_sdk::oracle::bindings",
    });
}

pub use bindings::evalbox::guest::checks::log;
use bindings::evalbox::guest::checks::{self, Status};
pub use bindings::evalbox::guest::tree::{paths, read};

/// A text file of the tree. If it cannot be read, the check ends as a load error.
pub fn read_text(path: &str) -> String {
    let text =
        read(path).and_then(|bytes| String::from_utf8(bytes).map_err(|e| format!("{path}: {e}")));
    text.unwrap_or_else(|why| unloadable(&why))
}

/// Ends the oracle, saying that the code under test cannot be loaded. That is no evidence of a defect.
pub fn unloadable(why: &str) -> ! {
    checks::finish(Status::LoadError, why);
    checks::abandon(why);
    unreachable!("the host ends the instance")
}

/// Runs the checks that `wanted` names, or all if it is empty. A panic fails one check, and the rest still run.
pub fn run(all: &[(&str, fn())], wanted: &[String]) -> Result<(), String> {
    std::panic::set_hook(Box::new(|panic| {
        checks::abandon(panic.payload_as_str().unwrap_or("it panicked"));
    }));
    if let Some(unknown) = wanted
        .iter()
        .find(|name| !all.iter().any(|(known, _)| known == name))
    {
        return Err(format!("the oracle has no check `{unknown}`"));
    }
    for (name, check) in all {
        if (wanted.is_empty() || wanted.iter().any(|one| one == name)) && checks::begin(name) {
            check();
            checks::finish(Status::Passed, "");
        }
    }
    Ok(())
}

/// Exports these functions as an oracle's checks, under their own names.
#[macro_export]
macro_rules! checks {
    ($($check:ident),+ $(,)?) => {
        // Only a build for WebAssembly exports them.
        #[allow(dead_code)]
        const EVALBOX_CHECKS: &[(&str, fn())] = &[$((stringify!($check), $check)),+];

        #[allow(dead_code)]
        struct EvalboxOracle;

        impl $crate::oracle::bindings::exports::evalbox::guest::runner::Guest for EvalboxOracle {
            fn run(args: Vec<String>) -> Result<(), String> {
                $crate::oracle::run(EVALBOX_CHECKS, &args)
            }
        }

        #[cfg(target_arch = "wasm32")]
        $crate::oracle::bindings::export_oracle!(EvalboxOracle);
    };
}
