//! Sandboxes that are started ahead of their attempts share nothing, and leave nothing behind.

use crate::support::*;

#[test]
fn each_attempt_has_a_new_sandbox_and_none_is_left() {
    for enforcer in ENFORCERS {
        let project = Project::with_cases(1);
        let sleep = sleep_id();
        let script = format!(
            "set -e; for dir in \"$HOME\" \"$TMPDIR\"; do test ! -e \"$dir/mark\"; touch \"$dir/mark\"; done; \
             test -s /etc/passwd; if (: >> /etc/passwd); then exit 1; fi; sleep {sleep} & echo '{CLEAN}'"
        );
        let temporary = project.path("temporary");
        std::fs::create_dir(&temporary).unwrap();
        let flags = format!("--runs 6 --jobs 1 --sandbox {enforcer}");
        let mut run = project.run_command(&flags, &script);
        let report = CommandOutput::of(run.env("TMPDIR", &temporary))
            .exits(0)
            .json();
        assert_eq!(report["attempts"]["completed"], 6, "{report:#}");
        assert_eq!(count_sleeping(&sleep), 0);
        assert_eq!(temporary.read_dir().unwrap().count(), 0);
    }
}
