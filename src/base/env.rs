//! The process environment as a value. No other module reads it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::base::error::{Error, Result};

/// What `--opencode` says.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum VersionFlag {
    #[value(name = "1")]
    One,
    #[value(name = "2")]
    Two,
    Auto,
}

#[derive(Clone, Debug)]
pub struct Env {
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// The running binary, with links resolved.
    pub exe: PathBuf,
    pub opencode_flag: Option<VersionFlag>,
    /// The version of the OpenCode that started `serve`, once it has said hello.
    pub opencode_client: OnceLock<String>,
    /// What `opencode --version` has printed in this process, if it was asked.
    pub opencode_on_path: OnceLock<Option<String>>,
    /// The command is `enable`, which trusts no remembered answer that could be out of date.
    pub is_enabling: bool,
    /// The OpenCode plugin started this process.
    pub is_plugin_helper: bool,
    /// Nothing may be written, not even to the cache.
    pub is_dry_run: bool,
    vars: BTreeMap<String, String>,
}

impl Env {
    #[allow(clippy::disallowed_methods)]
    pub fn of_process() -> Result<Self> {
        let cwd = std::env::current_dir()
            .map_err(|cause| Error::io("open", Path::new("the working folder"), &cause))?;
        let home = std::env::home_dir()
            .ok_or_else(|| Error::new("cannot find your home folder").hint("set HOME"))?;
        // The two are compared, and may be spelled through a link or, on Windows, in another case.
        let [cwd, home] = [cwd, home].map(|folder| super::fs::real_path(&folder));
        let exe = std::env::current_exe()
            .and_then(dunce::canonicalize)
            .unwrap_or_else(|_| PathBuf::from("mcp-triage"));
        let text = |value: OsString| value.to_string_lossy().into_owned();
        let vars = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        Ok(Self { exe, ..Self::new(cwd, home, vars) })
    }

    pub fn new(
        cwd: PathBuf,
        home: PathBuf,
        vars: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let vars = vars.into_iter().map(|(name, value)| (fold_case(&name), value)).collect();
        Self {
            cwd,
            home,
            exe: PathBuf::new(),
            opencode_flag: None,
            opencode_client: OnceLock::new(),
            opencode_on_path: OnceLock::new(),
            is_enabling: false,
            is_plugin_helper: false,
            is_dry_run: false,
            vars,
        }
    }

    /// The same environment, in another working folder.
    #[must_use]
    pub fn in_folder(&self, cwd: PathBuf) -> Self {
        Self { cwd, ..self.clone() }
    }

    /// A variable's value. As in OpenCode, an empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        let value = self.vars.get(&fold_case(name))?;
        (!value.is_empty()).then_some(value.as_str())
    }

    pub fn vars(&self) -> impl Iterator<Item = (&str, &str)> {
        self.vars.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.var(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// A variable that holds a path, made absolute.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.var(name).map(|value| self.cwd.join(value))
    }

    pub fn config_home(&self) -> PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    pub fn data_home(&self) -> PathBuf {
        self.xdg("XDG_DATA_HOME", ".local/share")
    }

    /// Our own folder for state.
    pub fn state_folder(&self) -> PathBuf {
        self.xdg("XDG_STATE_HOME", ".local/state").join("mcp-triage")
    }

    pub fn cache_folder(&self) -> PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache").join("mcp-triage")
    }

    /// OpenCode uses these folders on every system, Windows and macOS included.
    fn xdg(&self, variable: &str, default: &str) -> PathBuf {
        self.path(variable).unwrap_or_else(|| self.home.join(default))
    }

    /// Where we keep a copy of the binary for configs to name when it is not on the `PATH`.
    pub fn binary_copy(&self) -> PathBuf {
        let name = format!("mcp-triage{}", std::env::consts::EXE_SUFFIX);
        self.data_home().join("mcp-triage").join(name)
    }

    /// A path as a person would type it here.
    pub fn show(&self, path: &Path) -> String {
        let in_home = path.strip_prefix(&self.home);
        match path.strip_prefix(&self.cwd) {
            Ok(rest) if rest.as_os_str().is_empty() => ".".to_owned(),
            Ok(rest) if in_home.is_err() || self.cwd.starts_with(&self.home) => {
                rest.display().to_string()
            }
            _ => in_home
                .map_or(path.to_owned(), |rest| Path::new("~").join(rest))
                .display()
                .to_string(),
        }
    }
}

fn fold_case(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.to_owned() }
}
