//! Joins a case to a grader, which makes a component of the `case-grader` world.
//!
//! No compiler is needed. A small module holds the case, already laid out as the canonical ABI
//! requires, and passes it to the grader along with its caller's findings.

use std::fmt::Write;
use std::sync::LazyLock;

use anyhow::Result;
use wasm_encoder::{ComponentBuilder, ComponentExportKind};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::{Resolve, WorldId};

use super::compile::into_component_if_described;
use super::grading::{NonFinding, Review, RootCause, Statement};

const GRADING: &str = "evalbox:guest/grading@1.0.0";
const BINDER: &str = "package evalbox:binder;
world binder {
    import evalbox:guest/grading@1.0.0;
    include evalbox:guest/case-grader@1.0.0;
}";
/// How many bytes at the start of memory are kept for returning results.
const RETURN_AREA: usize = 64;
const PAGE_BYTES: usize = 65536;

static WORLD: LazyLock<(Resolve, WorldId)> = LazyLock::new(|| {
    let mut resolve = Resolve::new();
    let world = resolve
        .push_str("grader.wit", include_str!("../../../wit/grader.wit"))
        .and_then(|_| resolve.push_str("binder.wit", BINDER))
        .map(|package| resolve.packages[package].worlds["binder"]);
    (resolve, world.expect("our own WIT is valid"))
});

/// Makes the component. The findings of `case` are ignored. The same inputs give the same bytes.
pub fn bind(grader: &[u8], case: &Review) -> Result<Vec<u8>> {
    let mut module = wat::parse_str(binder_wat(case))?;
    embed_component_metadata(&mut module, &WORLD.0, WORLD.1, StringEncoding::UTF8)?;
    let binder = ComponentEncoder::default().module(&module)?.encode()?;
    let mut joined = ComponentBuilder::default();
    let grader = joined.component_raw(None, &into_component_if_described(grader.to_vec())?);
    let grader = joined.instantiate(None, grader, [("", ComponentExportKind::Func, 0); 0]);
    let grading = joined.alias_export(grader, GRADING, ComponentExportKind::Instance);
    let binder = joined.component_raw(None, &binder);
    let binder = joined.instantiate(
        None,
        binder,
        [(GRADING, ComponentExportKind::Instance, grading)],
    );
    for (name, kind) in [
        (GRADING, ComponentExportKind::Instance),
        ("root-causes", ComponentExportKind::Func),
        ("non-findings", ComponentExportKind::Func),
    ] {
        let item = joined.alias_export(binder, name, kind);
        joined.export(name, kind, item, None);
    }
    Ok(joined.finish())
}

/// The initial memory of the binder module.
///
/// Every field of the case's records takes a whole number of 32-bit words. The method for each type
/// stores what a value points to, and returns the words of the value itself.
struct Memory(Vec<u8>);

impl Memory {
    /// Stores `bytes` at the next aligned address, and returns that address.
    fn append(&mut self, bytes: impl IntoIterator<Item = u8>) -> u32 {
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        let address = self.0.len() as u32;
        self.0.extend(bytes);
        address
    }

    fn words(&mut self, words: &[u32]) -> u32 {
        self.append(words.iter().flat_map(|word| word.to_le_bytes()))
    }

    fn list<T>(
        &mut self,
        items: &[T],
        mut item: impl FnMut(&mut Self, &T) -> Vec<u32>,
    ) -> Vec<u32> {
        let words: Vec<_> = items.iter().flat_map(|each| item(self, each)).collect();
        vec![self.words(&words), items.len() as u32]
    }

    fn string(&mut self, text: &str) -> Vec<u32> {
        vec![self.append(text.bytes()), text.len() as u32]
    }

    fn strings(&mut self, texts: &[String]) -> Vec<u32> {
        self.list(texts, |memory, text| memory.string(text))
    }

    fn statement(&mut self, statement: &Statement) -> Vec<u32> {
        let option =
            |pair: Option<Vec<u32>>| pair.map_or(vec![0; 3], |pair| [vec![1], pair].concat());
        let surface = option(statement.surface.as_ref().map(|text| self.string(text)));
        let lines = option(statement.lines.map(|span| vec![span.start, span.end]));
        [surface, lines, self.strings(&statement.formulations)].concat()
    }

    fn root_cause(&mut self, cause: &RootCause) -> Vec<u32> {
        let statements = self.list(&cause.statements, Self::statement);
        [
            self.string(&cause.id),
            vec![cause.severity as u32],
            statements,
        ]
        .concat()
    }

    fn non_finding(&mut self, non_finding: &NonFinding) -> Vec<u32> {
        [
            self.string(&non_finding.id),
            self.strings(&non_finding.formulations),
        ]
        .concat()
    }
}

/// The text of the binder module for this case.
fn binder_wat(case: &Review) -> String {
    let mut memory = Memory(vec![0; RETURN_AREA]);
    let as_arguments = |list: Vec<u32>| format!("(i32.const {}) (i32.const {})", list[0], list[1]);
    let root_causes = as_arguments(memory.list(&case.root_causes, Memory::root_cause));
    let non_findings = as_arguments(memory.list(&case.non_findings, Memory::non_finding));
    let payload = as_arguments(memory.strings(&case.payload));
    let ids = [
        memory.list(&case.root_causes, |memory, cause| memory.string(&cause.id)),
        memory.list(&case.non_findings, |memory, non_finding| {
            memory.string(&non_finding.id)
        }),
    ];
    let [cause_ids, non_finding_ids] = ids.map(|list| memory.words(&list));
    let heap = memory.0.len();
    let pages = heap / PAGE_BYTES + 1;
    let data = memory.0.iter().fold(String::new(), |mut text, byte| {
        write!(text, "\\{byte:02x}").expect("a string takes any write");
        text
    });
    format!(
        include_str!("binder.wat.in"),
        grading = GRADING,
        pages = pages,
        heap = heap,
        data = data,
        root_causes = root_causes,
        non_findings = non_findings,
        payload = payload,
        cause_ids = cause_ids,
        concern_ids = non_finding_ids
    )
}
