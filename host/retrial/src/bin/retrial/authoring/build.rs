//! Runs a language's own tools on a project.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::{COMPONENT, Error, LANGUAGES, Language};

/// A program that a build needs.
pub(crate) struct Tool {
    /// Its name on the PATH.
    pub(super) program: &'static str,
    /// How to get it, as in "run `pip install …`".
    pub(super) install: &'static str,
}

/// One build of a project. The project's component is untouched until [`Build::install`].
pub(crate) struct Build {
    project: PathBuf,
    /// Inside the project, since only a rename within one file system is atomic.
    scratch: TempDir,
}

impl Language {
    /// The language of the project in a folder.
    pub(crate) fn of(folder: &Path) -> Result<&'static Self, Error> {
        fs::read_dir(folder).map_err(Error::io("read", folder))?;
        let found: Vec<_> = LANGUAGES.iter().copied().filter(|one| folder.join(one.marker).is_file()).collect();
        let markers = |of: &[&Self]| of.iter().map(|language| language.marker).collect::<Vec<_>>().join(", ");
        match found[..] {
            [language] => Ok(language),
            [] => Err(Error::NoProject { folder: folder.to_owned(), markers: markers(LANGUAGES) }),
            _ => Err(Error::SeveralLanguages { folder: folder.to_owned(), markers: markers(&found) }),
        }
    }
}

impl Build {
    /// Gets ready to build the project in a folder.
    pub(crate) fn new(folder: &Path) -> Result<Self, Error> {
        let project = fs::canonicalize(folder).map_err(Error::io("read", folder))?;
        let scratch = TempDir::with_prefix_in(".build-", &project).map_err(Error::io("write in", folder))?;
        Ok(Self { project, scratch })
    }

    /// Makes the new component. What the tools print goes to standard error.
    pub(crate) fn make(&self, language: &Language) -> Result<(), Error> {
        (language.build)(self)
    }

    /// Where the new component is: an absolute path, in [`Build::scratch`].
    pub(crate) fn output(&self) -> PathBuf {
        self.scratch().join(COMPONENT)
    }

    /// Replaces the project's component atomically, so that `run --watch` never reads half a file.
    pub(crate) fn install(self) -> Result<(), Error> {
        let component = self.project().join(COMPONENT);
        fs::rename(self.output(), &component).map_err(Error::io("write", component))
    }

    /// The project's folder, as an absolute path.
    pub(super) fn project(&self) -> &Path {
        &self.project
    }

    /// A folder for intermediate files, which is removed when the build ends.
    pub(crate) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Runs a tool in the project's folder, as in `build.run(&GO, |go| go.arg("build"))`.
    pub(super) fn run(&self, tool: &Tool, set_up: impl FnOnce(&mut Command) -> &mut Command) -> Result<(), Error> {
        self.read(tool, |command| set_up(command).stdout(io::stderr())).map(drop)
    }

    /// As [`Build::run`], but returns the tool's standard output.
    pub(super) fn read(&self, tool: &Tool, set_up: impl FnOnce(&mut Command) -> &mut Command) -> Result<String, Error> {
        let mut command = Command::new(tool.program);
        command.current_dir(self.project()).stdin(Stdio::null()).stderr(Stdio::inherit());
        let output = set_up(&mut command).output().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                Error::Missing { what: format!("`{}`", tool.program), cure: tool.install.into() }
            }
            _ => Error::io("run", tool.program)(cause),
        })?;
        if !output.status.success() {
            return Err(Error::Failed { program: tool.program.into(), status: output.status });
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The PATH with a folder in front, so that the tools which a project installed for itself are found first.
pub(super) fn path_with(folder: PathBuf) -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    // Joining fails if the folder's name contains the separator.
    env::join_paths([folder].into_iter().chain(env::split_paths(&inherited))).unwrap_or(inherited)
}
