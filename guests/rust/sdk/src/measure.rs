//! The `measure` world: implement [`Measure`], and name the type in [`measure!`](crate::measure!).

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "measure",
        pub_export_macro: true,
        export_macro_name: "export_measure",
        default_bindings_module: "evalbox_sdk::measure::bindings",
    });
}

pub use bindings::exports::evalbox::guest::measuring::{
    Attempt, Direction, File, Guest as Measure, Number, Turn, TurnKind,
};

/// Exports a type that implements [`Measure`].
#[macro_export]
macro_rules! measure {
    ($type:ident) => {
        #[cfg(target_arch = "wasm32")]
        $crate::measure::bindings::export_measure!($type);
    };
}
