//! C, built by clang with a WASI sysroot: wasi-sdk's where `WASI_SDK_PATH` names it, else the system's.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Build, Error, Language, Tool, WIT, build::path_with, component};

pub(super) const LANGUAGE: Language = Language {
    name: "c",
    marker: "strategy.c",
    source: "strategy.c",
    files: &[
        embed!("starters/c/" => "": ".clang-format", ".gitignore", "README.md", "compile_flags.txt", "strategy.c"),
        embed!("sdk/c/" => "sdk/": "answer.c", "component.c", "inputs.c", "internal.h", "params.c", "retrial.h"),
        embed!("sdk/c/generated/" => "sdk/generated/": "error_strategy.c", "error_strategy.h"),
        &[("wit/strategy.wit", WIT)],
    ],
    named: &["README.md"],
    build,
};

const INSTALL: &str = "run `apt install clang lld wasi-libc libclang-rt-dev-wasm32` on Debian or Ubuntu, or unpack \
                       https://github.com/WebAssembly/wasi-sdk and set WASI_SDK_PATH to its folder";
const CLANG: Tool = Tool { program: "clang", install: INSTALL };

/// The target's present and former names. An older sysroot has only the former.
const TARGETS: [&str; 2] = ["--target=wasm32-wasip1", "--target=wasm32-wasi"];
/// With the stack lowest in memory, its overflow is a crash, and does not overwrite data.
const LINK: &str = "-Wl,--stack-first,-z,stack-size=262144,--strip-debug";
/// The author's flags, which clangd reads too.
const FLAGS: &str = "compile_flags.txt";
const SOURCE_FOLDERS: [&str; 3] = [".", "sdk", "sdk/generated"];

fn build(build: &Build) -> Result<(), Error> {
    let clang = Clang::find(build)?;
    let path = build.project().join(FLAGS);
    let flags = fs::read_to_string(&path).map_err(Error::io("read", &path))?;
    let flags = flags.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|flag| !flag.is_empty());
    let (sources, module) = (sources(build.project())?, build.scratch().join("module.wasm"));
    build.run(&CLANG, |command| clang.link(command, &module).args(flags).args(sources))?;
    component::wrap(build, &module)
}

/// A clang that is known to link programs for WASI.
struct Clang {
    /// The PATH to find it by, if not our own.
    path: Option<OsString>,
    target: &'static str,
}

impl Clang {
    /// Links a trivial program first, so that an incomplete toolchain is not reported as an error in the author's code.
    fn find(build: &Build) -> Result<Self, Error> {
        let (source, module) = (build.scratch().join("probe.c"), build.scratch().join("probe.wasm"));
        fs::write(&source, "#include <stdio.h>\n").map_err(Error::io("write", &source))?;
        let path = path_with_wasi_sdk()?;
        for target in TARGETS {
            let clang = Self { path: path.clone(), target };
            match build.run(&CLANG, |command| clang.link(command, &module).arg(&source).stderr(Stdio::null())) {
                Err(Error::Failed { .. }) => {}
                outcome => return outcome.map(|()| clang),
            }
        }
        Err(Error::Missing { what: "clang's linker, sysroot or runtime for WASI".into(), cure: INSTALL.into() })
    }

    fn link<'a>(&self, command: &'a mut Command, module: &Path) -> &'a mut Command {
        command.envs(self.path.iter().map(|path| ("PATH", path)));
        command.args([self.target, "-mexec-model=reactor", LINK, "-o"]).arg(module)
    }
}

/// The PATH with wasi-sdk first, if the user has named one.
fn path_with_wasi_sdk() -> Result<Option<OsString>, Error> {
    let Some(sdk) = env::var_os("WASI_SDK_PATH").filter(|sdk| !sdk.is_empty()) else { return Ok(None) };
    // Absolute, since clang runs in the project's folder.
    let programs = path::absolute(&sdk).map_err(Error::io("read", &sdk))?.join("bin");
    if !programs.join(CLANG.program).is_file() {
        return Err(Error::Project(format!(
            "WASI_SDK_PATH is {}, which has no bin/clang: set it to wasi-sdk's folder, or unset it",
            sdk.display()
        )));
    }
    Ok(Some(path_with(programs)))
}

/// The files to compile: relative and in order, so that the same source gives the same digest anywhere.
fn sources(project: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut sources = Vec::new();
    for folder in SOURCE_FOLDERS {
        let whole = project.join(folder);
        for entry in fs::read_dir(&whole).map_err(Error::io("read", &whole))? {
            let name = entry.map_err(Error::io("read", &whole))?.file_name();
            // Editors and macOS leave hidden files such as `.#strategy.c`.
            if name.as_encoded_bytes().ends_with(b".c") && !name.as_encoded_bytes().starts_with(b".") {
                sources.push(Path::new(folder).join(name));
            }
        }
    }
    sources.sort();
    Ok(sources)
}
