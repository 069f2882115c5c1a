//! The `setup` command of a toolchain grant.

use crate::support::model::Model;
use crate::support::*;

#[test]
fn setup_runs_once_with_only_its_hosts_and_only_from_the_users_file() {
    let (lab, server) = (Lab::new(), Model::saying(""));
    let fetch = format!(
        "python3 -c 'import urllib.request as r; r.urlopen(\\\"http://127.0.0.1:{}/\\\")'",
        server.port
    );
    let grant = |hosts: &str| {
        format!(
            "[toolchains.t]\nsetup = \"{fetch} && echo min > ~/word # {:?}\"\nallow_hosts = [{hosts}]",
            server.port
        )
    };
    lab.case("a").oracle(&format!(
        "runtime = 'process'\ntoolchain = 't'\ncommand = \"! {fetch} && grep -qf ~/word {SOURCE}\""
    ));
    write(lab.path("corpus/evalbox.toml"), grant("'127.0.0.1'"));
    Ran::of(
        lab.command("oracle check .", &[])
            .current_dir(lab.path("corpus")),
    )
    .says("grants no `[toolchains.t]`");
    write(lab.path("evalbox.toml"), grant("'localhost'"));
    assert_reason(
        &lab.check("")["a"],
        "missing-toolchain",
        "`allow_hosts` lacks 127.0.0.1",
    );
    write(lab.path("evalbox.toml"), grant("'127.0.0.1'"));
    let cached = || {
        Ran::of(
            lab.command("oracle check corpus", &[])
                .env("EVALBOX_CACHE", lab.path("cache")),
        )
    };
    cached().exits(0);
    cached().exits(0);
    assert_eq!(server.calls().len(), 1);
    write(
        lab.path("evalbox.toml"),
        "[toolchains.t]\nexpose = ['corpus/cases']",
    );
    lab.evalbox("oracle check corpus")
        .exits(2)
        .says("reveals the corpus");
}
