//! The cache, shared and damaged.

use std::process::Stdio;

use crate::support::*;

#[test]
fn the_cache_is_safe_to_share_and_recovers_from_damage() {
    let project = Project::new();
    let command = |words: &str| {
        let mut command = project.command(words, &[]);
        command
            .env("EVALBOX_CACHE", project.path("cache"))
            .stdout(Stdio::piped());
        command
    };
    let evalbox = |words: &str| CommandOutput::of(&mut command(words));
    let check = format!(
        "oracle check {} --case lift-door",
        repository("corpus").display()
    );
    let racers: Vec<_> = [&*check, &check, "cache clean", &check, &check]
        .map(|words| command(words).spawn().unwrap())
        .into();
    for racer in racers {
        CommandOutput(racer.wait_with_output().unwrap()).exits(0);
    }
    let fresh = evalbox(&format!("{check} --json --no-cache")).json();
    evalbox(&check).says("(cached)");
    assert_eq!(evalbox(&format!("{check} --json")).json(), fresh);
    let damages: [fn(&mut Vec<u8>); 2] = [|bytes| bytes[10] ^= 1, |bytes| bytes.truncate(5)];
    for damage in damages {
        let files = walkdir::WalkDir::new(project.path("cache"))
            .into_iter()
            .flatten();
        for (file, mut bytes) in files.filter_map(|file| {
            Some((
                file.path().to_owned(),
                std::fs::read(file.path()).ok().filter(|b| !b.is_empty())?,
            ))
        }) {
            damage(&mut bytes);
            write(file, bytes);
        }
        assert!(!evalbox(&check).exits(0).text().contains("cached"));
        assert_eq!(evalbox(&format!("{check} --json")).json(), fresh);
    }
    assert_eq!(
        evalbox("cache info --json").json()["kinds"][0]["entries"],
        3
    );
    write(project.path("cache/not-ours"), "kept");
    evalbox("cache clean").exits(0);
    assert_eq!(evalbox("cache info --json").json()["bytes"], 0);
    assert_eq!(project.read("cache/not-ours"), "kept");
}

#[test]
fn an_edit_or_a_native_oracle_runs_again() {
    let project = Project::new();
    let case = project.case("a");
    case.file("base/unique", project.path("").to_str().unwrap());
    let is_cached = || {
        project
            .evalbox("oracle check corpus")
            .exits(0)
            .text()
            .contains("cached")
    };
    assert_eq!([is_cached(), is_cached()], [false, true]);
    case.append("private/oracle/test_it.py", "\n");
    assert!(!is_cached());
    case.oracle(&PYTHON.replace("python", "process"));
    assert_eq!([is_cached(), is_cached()], [false, false]);
}
