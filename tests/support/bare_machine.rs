//! Runs evalbox as on a machine that has few tools, and has never run it.

use super::*;

impl Project {
    /// Runs evalbox with an empty cache, and only these of the machine's programs on the `PATH`.
    pub fn evalbox_with_only(&self, programs: &[&str], words: &str) -> CommandOutput {
        let bin = tempfile::tempdir().unwrap();
        let search_path = std::env::var_os("PATH").unwrap();
        for program in programs {
            let mut paths = std::env::split_paths(&search_path).map(|dir| dir.join(program));
            let path = paths.find(|path| path.is_file()).expect(program);
            std::os::unix::fs::symlink(path, bin.path().join(program)).unwrap();
        }
        let mut command = self.command(words, &[]);
        command.env("EVALBOX_CACHE", self.path("empty-cache"));
        CommandOutput::of(command.env("PATH", bin.path()))
    }
}
