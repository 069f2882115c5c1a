//! Finds a pip for the user's Python. Many systems have none, so uv may supply it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::tool;

/// How to get what [`python_with_pip`] needs.
pub const REMEDY: &str = "install Python 3 with pip (`apt install python3-pip` or \
    `dnf install python3-pip`), or Python 3 and uv";

/// The paths of uv and of `python3`, if the user has both and that Python has no pip.
static THROUGH_UV: LazyLock<Option<(PathBuf, PathBuf)>> = LazyLock::new(|| {
    let uv = tool::find("uv")?;
    let python = tool::find("python3")?;
    let mut import = Command::new(&python);
    import.current_dir("/").args(["-c", "import pip"]);
    tool::output(&mut import).is_none().then_some((uv, python))
});

/// A command that starts the user's Python, in which the module `pip` can be imported.
pub fn python_with_pip() -> Command {
    let Some((uv, python)) = &*THROUGH_UV else {
        return Command::new("python3");
    };
    let mut command = Command::new(uv);
    command.args(["tool", "run", "--quiet", "--python"]);
    command.arg(python).args(["--from", "pip", "python"]);
    command
}

/// Describes whether something that pip fetches is in the cache, or else can be fetched.
pub fn readiness(is_cached: bool) -> anyhow::Result<String> {
    if is_cached {
        return Ok("in the cache".into());
    }
    if THROUGH_UV.is_some() {
        return Ok("uv will fetch what it needs on first use".into());
    }
    let mut pip = Command::new("python3");
    pip.current_dir("/").args(["-m", "pip", "--version"]);
    tool::run(&mut pip, "fetch Python packages").map_err(anyhow::Error::msg)?;
    Ok("pip will fetch what it needs on first use".into())
}
