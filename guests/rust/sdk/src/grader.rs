//! The `grader` world: implement [`Grader`], and name the type in [`grader!`](crate::grader!).

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "grader",
        pub_export_macro: true,
        export_macro_name: "export_grader",
        default_bindings_module: "evalbox_sdk::grader::bindings",
    });
}

pub use bindings::exports::evalbox::guest::grading::{
    CauseGrade, Disposition, Finding, FindingGrade, Grades, Guest as Grader, NonFinding, Review,
    RootCause, Ruling, Severity, Span, Statement,
};

/// Exports a type that implements [`Grader`].
#[macro_export]
macro_rules! grader {
    ($type:ident) => {
        #[cfg(target_arch = "wasm32")]
        $crate::grader::bindings::export_grader!($type);
    };
}
