//! Debian's Maven starts in the sandbox, without its system-wide settings.

use crate::support::*;

const POM: &str = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>\
    <artifactId>b</artifactId><version>1</version></project>";

#[test]
fn maven_validates_a_project_under_both_enforcers() {
    let project = Project::with_cases(1);
    let script = format!(
        "cd; echo '{POM}' >pom.xml; mvn -B -o validate 2>&1
        head -c1 /etc/maven/settings.xml || echo the settings are hidden"
    );
    for enforcer in ENFORCERS {
        project.run(&format!("--sandbox {enforcer}"), &script);
        let output = project.outputs("stdout").concat();
        for expected in ["BUILD SUCCESS", "the settings are hidden"] {
            assert!(output.contains(expected), "{enforcer}: {output}");
        }
        project.remove_run();
    }
}
