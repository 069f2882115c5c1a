//! The `setup` command of a toolchain grant.

use crate::support::model::MockModel;
use crate::support::*;

#[test]
fn setup_runs_once_with_only_its_hosts_and_only_from_the_users_file() {
    let project = Project::new();
    let server = MockModel::saying("");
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
    project.case("a").oracle(&format!(
        "runtime = 'process'\ntoolchain = 't'\ncommand = \"! {fetch} && grep -qf ~/word {SOURCE}\""
    ));
    write(project.path("corpus/evalbox.toml"), grant("'127.0.0.1'"));
    CommandOutput::of(
        project
            .command("oracle check .", &[])
            .current_dir(project.path("corpus")),
    )
    .says("grants no `[toolchains.t]`");
    write(project.path("evalbox.toml"), grant("'127.0.0.1:1'"));
    assert_reason(
        &project.check("")["a"],
        "missing-toolchain",
        "`allow_hosts` lacks 127.0.0.1",
    );
    write(project.path("evalbox.toml"), grant("'127.0.0.1'"));
    let cached = || {
        CommandOutput::of(
            project
                .command("oracle check corpus", &[])
                .env("EVALBOX_CACHE", project.path("cache")),
        )
    };
    cached().exits(0);
    cached().exits(0);
    assert_eq!(server.calls().len(), 1);
    write(
        project.path("evalbox.toml"),
        "[toolchains.t]\nexpose = ['corpus/cases']",
    );
    project
        .evalbox("oracle check corpus")
        .exits(2)
        .says("reveals the corpus");
}
