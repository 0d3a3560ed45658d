//! Where the stores are, and what their folders and files are called.

use std::path::{Path, PathBuf};

use super::{Flavor, settings};
use crate::Environment;
use crate::client::kit::logs;
use crate::storage::files;
use crate::ucf::Timestamp;

/// The places that make up one store.
pub struct Layout {
    /// The folder of the user's settings.
    pub agent: PathBuf,
    /// The sessions folder, or one log that the user named.
    pub sessions: PathBuf,
    /// Whether the client keeps its logs directly in `sessions`, with no folder for each project.
    pub flat: bool,
}

impl Layout {
    /// Where the client's own variables and settings say.
    pub fn of_user(flavor: Flavor, environment: &Environment) -> Self {
        let chosen = environment.path("PI_CODING_AGENT_DIR");
        let (agent, data) = match flavor {
            Flavor::Omp => omp_folders(environment, chosen),
            Flavor::Pi => (
                chosen.unwrap_or_else(|| environment.home.join(".pi").join("agent")),
                None,
            ),
        };
        let configured =
            || settings::session_folder(flavor, &agent).map(|folder| environment.resolve(&folder));
        let flat = environment
            .path("PI_CODING_AGENT_SESSION_DIR")
            .or_else(configured);
        let nested = || data.as_ref().unwrap_or(&agent).join("sessions");
        Self {
            flat: flat.is_some(),
            sessions: flat.unwrap_or_else(nested),
            agent,
        }
    }

    /// The store at a path that the user named: a sessions folder, the agent folder above it, or the one above that.
    pub fn at(self, path: &Path) -> Self {
        let is_agent = |folder: &PathBuf| {
            *folder == self.agent
                || ["sessions", "config.yml", "settings.json"]
                    .iter()
                    .any(|name| folder.join(name).exists())
        };
        match [path.join("agent"), path.into()].into_iter().find(is_agent) {
            Some(agent) => Self {
                sessions: agent.join("sessions"),
                flat: false,
                agent,
            },
            None if path == self.sessions => self,
            None => {
                let flat = files::children(path)
                    .unwrap_or_default()
                    .iter()
                    .any(|child| id_in(&child.name).is_some());
                Self {
                    sessions: path.into(),
                    flat,
                    ..self
                }
            }
        }
    }

    pub fn is_lone_file(&self) -> bool {
        logs::names_file(&self.sessions, "jsonl")
    }

    /// Where `omp gc` moves idle sessions.
    pub fn archive(&self) -> Option<PathBuf> {
        self.sessions
            .ends_with("sessions")
            .then(|| self.sessions.with_file_name("archive").join("sessions"))
    }

    /// The folders in which the images of a log may be: that of the store that it lies in, and the user's.
    pub fn blobs(&self, log: &Path) -> Vec<PathBuf> {
        let store = log
            .ancestors()
            .find(|folder| folder.ends_with("sessions"))
            .and_then(Path::parent);
        let store = store.and_then(|folder| {
            if folder.ends_with("archive") {
                folder.parent()
            } else {
                Some(folder)
            }
        });
        store
            .into_iter()
            .chain([&*self.agent])
            .map(|folder| folder.join("blobs"))
            .collect()
    }
}

/// omp's agent folder and, if it has moved to the XDG layout, its data folder.
fn omp_folders(environment: &Environment, chosen: Option<PathBuf>) -> (PathBuf, Option<PathBuf>) {
    let profile = environment
        .variable("OMP_PROFILE")
        .or(environment.variable("PI_PROFILE"))
        .map(str::trim);
    let profile = profile.filter(|name| *name != "default" && files::is_plain_name(name));
    let within = |root: PathBuf| {
        profile.map_or_else(|| root.clone(), |name| root.join("profiles").join(name))
    };
    let default = within(
        environment
            .home
            .join(environment.variable("PI_CONFIG_DIR").unwrap_or(".omp")),
    )
    .join("agent");
    if let Some(chosen) = chosen.filter(|chosen| profile.is_none() && *chosen != default) {
        return (chosen, None);
    }
    let data = environment
        .path("XDG_DATA_HOME")
        .map(|folder| within(folder.join("omp")));
    (default, data.filter(|folder| cfg!(unix) && folder.exists()))
}

/// The folders against which omp names a project, with links resolved.
pub struct BaseDirs {
    home: String,
    temporary: String,
}

impl BaseDirs {
    pub fn of(environment: &Environment) -> Self {
        let names: &[&str] = if cfg!(windows) {
            &["TEMP", "TMP"]
        } else {
            &["TMPDIR", "TMP", "TEMP"]
        };
        let temporary = names
            .iter()
            .find_map(|name| environment.path(name))
            .unwrap_or_else(|| "/tmp".into());
        let real = |path: PathBuf| {
            dunce::canonicalize(&path)
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        Self {
            home: real(environment.home.clone()),
            temporary: real(temporary),
        }
    }

    /// The name of the folder that holds a project's sessions.
    pub fn project_folder(&self, flavor: Flavor, cwd: &str) -> String {
        let name = match (
            flavor,
            relative(cwd, &self.home),
            relative(cwd, &self.temporary),
        ) {
            // On Windows the temporary folder lies in the home.
            (Flavor::Omp, _, Some("")) => "-tmp".into(),
            (Flavor::Omp, _, Some(rest)) => format!("-tmp-{rest}"),
            (Flavor::Omp, Some(rest), _) => format!("-{rest}"),
            _ => format!("--{}--", cwd.strip_prefix(['/', '\\']).unwrap_or(cwd)),
        };
        name.replace(['/', '\\', ':'], "-")
    }
}

/// The part of `path` below `base`. Windows paths are known by their spelling, and match in any case.
fn relative<'a>(path: &'a str, base: &str) -> Option<&'a str> {
    let base = base.trim_end_matches(['/', '\\']);
    let (start, rest) = path.split_at_checked(base.len())?;
    let same = start == base || !base.starts_with('/') && start.eq_ignore_ascii_case(base);
    let rest = if rest.is_empty() {
        rest
    } else {
        rest.strip_prefix(['/', '\\'])?
    };
    // omp takes any name that starts with two dots for a step upwards.
    (same && !rest.starts_with("..")).then_some(rest)
}

/// The name of a session's log.
pub fn log_name(started: Timestamp, id: &str) -> String {
    format!(
        "{}_{id}.jsonl",
        started.to_string().replace([':', '.'], "-")
    )
}

/// A log's name without its endings.
pub fn stem(name: &str) -> Option<&str> {
    name.strip_suffix(".gz")
        .unwrap_or(name)
        .strip_suffix(".jsonl")
}

/// The id in the name of a log, or of the folder beside it.
pub fn id_in(name: &str) -> Option<&str> {
    let (time, id) = stem(name).unwrap_or(name).split_once("Z_")?;
    (time.starts_with(|c: char| c.is_ascii_digit()) && !id.is_empty()).then_some(id)
}

/// The folder beside a log, which holds its subagents' logs and its spilled output.
pub fn side_folder(log: &Path) -> Option<PathBuf> {
    Some(log.with_file_name(
        stem(log.file_name()?.to_str()?).filter(|stem| files::is_plain_name(stem))?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn project_folders_are_named_as_each_client_names_them() {
        let landmarks = |home: &str, temporary: &str| BaseDirs {
            home: home.into(),
            temporary: temporary.into(),
        };
        let linux = landmarks("/home/dev", "/tmp");
        let macos = landmarks("/Users/dev", "/private/var/folders/jk/T");
        let windows = landmarks(r"C:\Users\dev", r"C:\Users\dev\Temp");
        for (system, cwd, omp, pi) in [
            (
                &linux,
                "/home/dev/my app/v1.2",
                "-my app-v1.2",
                "--home-dev-my app-v1.2--",
            ),
            (&linux, "/home/dev", "-", "--home-dev--"),
            (&linux, "/home/devon", "--home-devon--", "--home-devon--"),
            (
                &linux,
                "/home/dev/..x",
                "--home-dev-..x--",
                "--home-dev-..x--",
            ),
            (&linux, "/tmp", "-tmp", "--tmp--"),
            (
                &macos,
                "/private/var/folders/jk/T/x",
                "-tmp-x",
                "--private-var-folders-jk-T-x--",
            ),
            (
                &windows,
                r"c:\users\dev\my\shop",
                "-my-shop",
                "--c--users-dev-my-shop--",
            ),
            (
                &windows,
                r"C:\Users\dev\Temp\x",
                "-tmp-x",
                "--C--Users-dev-Temp-x--",
            ),
            (&windows, r"D:\shop", "--D--shop--", "--D--shop--"),
        ] {
            assert_eq!(
                [Flavor::Omp, Flavor::Pi].map(|flavor| system.project_folder(flavor, cwd)),
                [omp, pi]
            );
        }
    }

    #[test]
    fn a_profile_outranks_the_agent_folder_for_omp_alone() {
        let mut environment = Environment::with_home("/h");
        let mut sessions = |name: &str, value: &str| {
            environment.variables.insert(name.into(), value.into());
            [Flavor::Omp, Flavor::Pi].map(|flavor| Layout::of_user(flavor, &environment).sessions)
        };
        assert_eq!(
            sessions("PI_CONFIG_DIR", ".o"),
            ["/h/.o/agent/sessions", "/h/.pi/agent/sessions"].map(Path::new)
        );
        assert_eq!(
            sessions("PI_CODING_AGENT_DIR", "~/a"),
            ["/h/a/sessions"; 2].map(Path::new)
        );
        assert_eq!(
            sessions("OMP_PROFILE", "w"),
            ["/h/.o/profiles/w/agent/sessions", "/h/a/sessions"].map(Path::new)
        );
        assert_eq!(
            sessions("PI_CODING_AGENT_SESSION_DIR", "/s"),
            ["/s"; 2].map(Path::new)
        );
    }
}
