//! The commands that a page of the documentation shows, to run as they stand.

use std::{fs, os::unix::fs::symlink};

use super::{Invocation, Scratch, binary, repository};

/// The page's blocks of code in this language.
pub(crate) fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

impl Scratch {
    /// All of the page's shell blocks as one script, in a folder that has the repository's `examples` and `tests`.
    /// Each swap replaces what only a reader could have, such as a registry's name.
    #[track_caller]
    pub(crate) fn page(&self, page: &str, swaps: &[(&str, &str)]) -> Invocation {
        let mut script = blocks(page, "sh").concat();
        assert_ne!(script, "", "{page} shows no command");
        for (shown, here) in swaps {
            assert!(script.contains(shown), "{page} no longer shows `{shown}`");
            script = script.replace(shown, here);
        }
        self.shell(&script)
    }

    /// One script in that folder, with its `bin` first on the path.
    pub(super) fn shell(&self, script: &str) -> Invocation {
        if !self.path("bin/retrial").exists() {
            fs::create_dir_all(self.path("bin")).unwrap();
            symlink(binary(), self.path("bin/retrial")).unwrap();
            for folder in ["examples", "tests"] {
                symlink(repository(folder), self.path(folder)).unwrap();
            }
        }
        // `set -e` overlooks a failure on the left of `&&`.
        let script = format!("PATH=$OWN_BIN:$PATH\n{}", script.replace(" && ", "; "));
        let shell = self.program("bash").args(["-euo", "pipefail", "-c", &script]);
        shell.env("OWN_BIN", self.path("bin")).env("KUBECACHEDIR", self.path("kube-cache"))
    }
}
