//! Writes a new project.

use std::{fs, io::Write, path::Path};

use super::{Error, Files, Language};

/// The name in the starters, which a new project replaces with its own.
const PLACEHOLDER: &str = "triage";

/// The files that are the same in every language.
const SHARED: Files = embed!("starters/" => "": "cases.yaml", "tasks.yaml");

/// A folder that holds only these counts as empty, so that `git init` may come first.
const IGNORED: [&str; 2] = [".git", ".DS_Store"];

/// Writes a project into a folder that is new or empty, and returns the name that it gave the project.
pub(crate) fn scaffold(folder: &Path, language: &Language) -> Result<String, Error> {
    fs::create_dir_all(folder).map_err(Error::io("make the folder", folder))?;
    let mut entries = fs::read_dir(folder).map_err(Error::io("read", folder))?;
    if entries.any(|entry| !entry.is_ok_and(|entry| IGNORED.iter().any(|name| entry.file_name() == *name))) {
        return Err(Error::NotEmpty(folder.to_owned()));
    }
    let whole_path = fs::canonicalize(folder).map_err(Error::io("read", folder))?;
    let name = project_name(&whole_path.file_name().unwrap_or_default().to_string_lossy());
    for (file, text) in language.files.iter().copied().flatten().chain(SHARED) {
        let text = if language.named.contains(file) { &text.replace(PLACEHOLDER, &name) } else { *text };
        let path = folder.join(file);
        let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
        let written = parent.and_then(|()| fs::File::create_new(&path)?.write_all(text.as_bytes()));
        written.map_err(Error::io("write", path))?;
    }
    Ok(name)
}

/// Turns a folder's name into one that every language's package manager accepts.
fn project_name(folder: &str) -> String {
    let words: Vec<_> = folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("-").to_ascii_lowercase();
    match name.chars().next() {
        None => "strategy".to_owned(),
        Some(first) if first.is_ascii_digit() => format!("strategy-{name}"),
        // The SDK has that name.
        Some(_) if name == "retrial-strategy" => format!("my-{name}"),
        Some(_) => name,
    }
}

#[cfg(test)]
mod tests {
    use super::{super::LANGUAGES, *};

    #[test]
    fn any_folder_gives_a_name_that_package_managers_take() {
        let names = ["My Triage_2.0", "2nd", "策略", "--x--", "retrial_strategy"].map(project_name);
        assert_eq!(names, ["my-triage-2-0", "strategy-2nd", "strategy", "x", "my-retrial-strategy"]);
    }

    #[test]
    fn a_new_project_is_known_by_its_language_and_has_its_name() {
        for language in LANGUAGES {
            let parent = tempfile::tempdir().unwrap();
            let folder = parent.path().join("Patient One");
            assert_eq!(scaffold(&folder, language).unwrap(), "patient-one");
            assert_eq!(Language::of(&folder).unwrap().name, language.name);
            assert!(folder.join(language.source).is_file(), "{}", language.source);
            for file in language.named {
                assert!(fs::read_to_string(folder.join(file)).unwrap().contains("patient-one"), "{file}");
            }
        }
    }

    #[test]
    fn git_ignores_the_folders_that_a_build_and_a_run_leave() {
        for language in LANGUAGES {
            let folder = tempfile::tempdir().unwrap();
            scaffold(folder.path(), language).unwrap();
            let ignored = fs::read_to_string(folder.path().join(".gitignore")).unwrap();
            for pattern in ["/.build-*/", "/.retrial/"] {
                assert!(ignored.lines().any(|line| line == pattern), "{} lacks {pattern}", language.name);
            }
        }
    }
}
