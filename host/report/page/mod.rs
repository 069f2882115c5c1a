//! Writes a report or a comparison as one HTML file that loads nothing else. Its script builds the
//! page from embedded JSON, and sets only text, never markup.
//!
//! `script/data.d.ts` describes that JSON. Every figure in it is already worded, so that the page
//! cannot round differently from the terminal.

mod attempts;
mod comparison;
mod plot;
mod report;

use serde::Serialize;
use serde_json::Value;

pub use self::comparison::comparison_page;
pub use self::report::report_page;
use super::limitations::Limitation;

/// The scripts that both pages have. They share one scope.
const SHARED_SCRIPT: &str = concat!(
    include_str!("script/elements.js"),
    include_str!("script/outcomes.js"),
    include_str!("script/overview.js"),
    include_str!("script/plot.js"),
    include_str!("script/table.js"),
    include_str!("script/viewer.js"),
    include_str!("script/case.js"),
    include_str!("script/diff.js"),
    include_str!("script/review.js"),
    include_str!("script/task.js"),
    include_str!("script/tries.js"),
    include_str!("script/attempt.js"),
);

const STYLE: &str = concat!(
    include_str!("style/base.css"),
    include_str!("style/overview.css"),
    include_str!("style/viewer.css"),
);

#[derive(Serialize)]
struct PageLimitation<'a> {
    lead: &'a str,
    names: &'a [String],
    is_serious: bool,
}

fn page_limitations(limitations: &[Limitation]) -> Vec<PageLimitation<'_>> {
    let limitations = limitations.iter().map(|limitation| PageLimitation {
        lead: &limitation.lead,
        names: &limitation.names,
        is_serious: limitation.is_serious(),
    });
    limitations.collect()
}

/// Returns a page that runs `script`, after the shared ones, on `data`.
fn html(script: &str, data: &impl Serialize) -> String {
    let mut data = serde_json::to_value(data).expect("every key is a string");
    remove_nulls(&mut data);
    format!(
        include_str!("page.html"),
        style = STYLE,
        script = [SHARED_SCRIPT, script].concat(),
        // With no `<` in it, no text can close the element or open a comment.
        data = data.to_string().replace('<', "\\u003c")
    )
}

/// Leaves out each key that has no value, which makes a large page much smaller.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}
