//! The rules of `docs/architecture.md` that the compiler does not hold.

use crate::support::repository;

const ROWS: [&str; 8] = [
    "cli",
    "select watch cluster adjudicate judge",
    "run import author",
    "gate census solve",
    "audit report",
    "oracle grade attempt adapters",
    "corpus ledger wasm sandbox proxy stats",
    "base",
];

#[test]
fn each_module_keeps_to_its_place() {
    let row = |module: &str| {
        ROWS.iter()
            .position(|row| row.split(' ').any(|name| name == module))
    };
    let (root, uses) = (
        repository("host"),
        regex::Regex::new(r"crate::(\w+)").unwrap(),
    );
    let files = walkdir::WalkDir::new(&root)
        .min_depth(2)
        .into_iter()
        .flatten();
    let sources: Vec<_> = files
        .filter(|file| file.path().extension().is_some_and(|end| end == "rs"))
        .collect();
    assert!(sources.len() > 50);
    for file in sources {
        let (path, text) = (
            file.path().strip_prefix(&root).unwrap().to_str().unwrap(),
            std::fs::read_to_string(file.path()).unwrap(),
        );
        let module = path.split('/').next().unwrap();
        for used in uses.captures_iter(&text) {
            assert!(
                row(&used[1]).unwrap() >= row(module).unwrap(),
                "{path} uses {}",
                &used[1]
            );
        }
        let rules = [
            (module != "wasm", &["wasmtime::", "wasmtime_wasi"][..]),
            (module != "cli", &["println!", "io::stdout", "io::stderr"]),
            (
                !["sandbox", "adapters"].contains(&module),
                &["Command::spawn", ".spawn()"],
            ),
            (
                ["report", "stats"].contains(&module),
                &["std::fs", "std::io", "RunDir"],
            ),
            (
                path == "attempt/payload.rs",
                &["private::", "Expectation", "corpus::Case", "Corpus"],
            ),
        ];
        for word in rules
            .into_iter()
            .filter(|(applies, _)| *applies)
            .flat_map(|(_, words)| words)
        {
            assert!(!text.contains(word), "{path} has `{word}`");
        }
    }
}
