//! Ordinary programs work under both enforcers, and under an old bubblewrap.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::*;

fn write_program(path: &Path, script: &str) {
    write(path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn programs_that_read_system_settings_run_without_complaint() {
    let project = Project::with_cases(1);
    write_program(&project.path("tool/bin/greet"), "echo hello");
    let script = r#"python3 -c 'import mimetypes; print(mimetypes.guess_type("a.html")[0])'
        bash -lc greet; sh -lc greet; bash -ic greet; bash -lic greet
        git init -q "$TMPDIR/repository" && echo made"#;
    for enforcer in ENFORCERS {
        project.run(&format!("--sandbox {enforcer} --expose tool"), script);
        let stderr = project.outputs("stderr").concat();
        let expected = "text/html\nhello\nhello\nhello\nhello\nmade\n";
        assert_eq!(
            project.outputs("stdout"),
            [expected],
            "{enforcer}: {stderr}"
        );
        assert!(!stderr.contains("/etc/"), "{enforcer}: {stderr}");
        project.remove_run();
    }
}

#[test]
fn a_bubblewrap_without_the_newer_options_works_and_tmp_is_still_limited() {
    let project = Project::with_cases(1);
    let path = std::env::var("PATH").unwrap();
    let wrapper = format!(
        r#"for word; do case $word in
            --size|--disable-userns|--assert-userns-disabled|--argv0|--*overlay*|--*bind-fd|--level-prefix)
                echo "bwrap: Unknown option $word" >&2; exit 1
        esac; done
        PATH='{path}' exec bwrap "$@""#
    );
    write_program(&project.path("old/bwrap"), &wrapper);
    let run = |script: &str| {
        let mut command = project.run_command("--sandbox bubblewrap", script);
        command.env("PATH", format!("{}:{path}", project.path("old").display()));
        CommandOutput::of(&mut command)
    };
    run(&format!("echo '{CLEAN}' >/tmp/answer; cat /tmp/answer")).exits(0);
    assert_eq!(project.outputs("stdout")[0].trim(), CLEAN);
    project.remove_run();

    run("fallocate -l 1025M /tmp/large && sleep 60");
    let ended = project.records("ended")[0].to_string();
    assert!(ended.contains("more than 1024 MiB in /tmp"), "{ended}");
}
