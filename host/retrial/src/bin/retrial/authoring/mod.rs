//! A strategy's project, in each language: the files that it starts with, and how its own tools build it.
//!
//! Knows nothing of the sandbox: whether a built component loads is for the caller to find out.

/// The text of one file in the crate's `embedded` folder. Or, as `embed!("from/" => "to/": "a", "b")`, the [`Files`]
/// of those names, read from the one folder and written to the other.
macro_rules! embed {
    ($from:literal => $to:literal: $($name:literal),+) => {
        &[$((concat!($to, $name), embed!(concat!($from, $name)))),+]
    };
    ($path:expr) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/embedded/", $path))
    };
}

mod build;
mod c;
mod component;
mod go;
mod python;
mod rust;
mod scaffold;
mod typescript;

use std::{io, path::PathBuf, process::ExitStatus};

pub(crate) use build::{Build, Tool};
pub(crate) use scaffold::scaffold;

/// Every language.
pub(crate) const LANGUAGES: &[&Language] = &[
    // In the order of `--help`.
    &rust::LANGUAGE,
    &python::LANGUAGE,
    &typescript::LANGUAGE,
    &go::LANGUAGE,
    &c::LANGUAGE,
];

/// The component that a project builds to.
pub(crate) const COMPONENT: &str = "strategy.wasm";
/// A project's test cases.
pub(crate) const CASES: &str = "cases.yaml";
/// A task file that uses the component.
pub(crate) const TASKS: &str = "tasks.yaml";

/// The strategy interface, which each language lists among its files.
const WIT: &str = embed!("wit/strategy.wit");

/// Each file's path in the project, and its text.
type Files = &'static [(&'static str, &'static str)];

/// All that retrial knows of one language.
#[derive(Debug)]
pub(crate) struct Language {
    /// The value of `--lang`.
    pub(crate) name: &'static str,
    /// A file that marks a folder as a project in this language.
    pub(crate) marker: &'static str,
    /// The file that the author edits.
    pub(crate) source: &'static str,
    /// The starter, the SDK and the interface. `cases.yaml` and `tasks.yaml` are added to these.
    files: &'static [Files],
    /// The files in which `triage` is replaced with the project's name: lower-case letters, digits and `-`.
    named: &'static [&'static str],
    /// Writes the component to [`Build::output`].
    build: fn(&Build) -> Result<(), Error>,
}

/// Why a project was not written or built.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{} is not empty: name a new folder, so that nothing is overwritten", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} is no strategy's project, as it has none of {markers}: make one with `retrial strategy new`", .folder.display())]
    NoProject { folder: PathBuf, markers: String },
    #[error("{} has {markers}, so its language is not clear: give --lang", .folder.display())]
    SeveralLanguages { folder: PathBuf, markers: String },
    /// `what` is a program, or a part of one; `cure` is a command or a page that installs it.
    #[error("the build needs {what}, which is not installed: {cure}")]
    Missing { what: String, cure: String },
    /// The tool has already printed its error.
    #[error("`{program}` failed ({status})")]
    Failed { program: String, status: ExitStatus },
    /// Any other reason why the project does not build, and what to do about it.
    #[error("{0}")]
    Project(String),
    #[error("cannot {verb} {}: {cause}", .path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    /// For `map_err`, as in `fs::read(&path).map_err(Error::io("read", &path))`.
    fn io(verb: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { verb, path: path.into(), cause }
    }
}
