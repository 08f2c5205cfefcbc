//! Go, built by `go` alone.

use super::{Build, Error, Language, Tool, WIT, component};

pub(super) const LANGUAGE: Language = Language {
    name: "go",
    marker: "go.mod",
    source: "main.go",
    files: &[
        embed!("starters/go/" => "": ".gitignore", "README.md", "go.mod", "main.go"),
        embed!("sdk/go/retrial/" => "retrial/":
            "answer.go", "cause.go", "failure.go", "retrial.go",
            "component_wasip1.go", "inputs_wasip1.go", "memory_wasip1.go", "outputs_wasip1.go", "wire_wasip1.go"
        ),
        &[("wit/strategy.wit", WIT)],
    ],
    // The module keeps its name, as nothing imports it and the strategy's import of the SDK depends on it.
    named: &["README.md"],
    build,
};

const GO: Tool = Tool { program: "go", install: "install Go 1.24 or later from https://go.dev/dl/" };

fn build(build: &Build) -> Result<(), Error> {
    let module = build.scratch().join("module.wasm");
    // `c-shared` makes a module that is called into and has no main. The SDK links to the runtime's `sbrk`.
    // Without paths and version stamps, the same source gives the same digest anywhere.
    let flags = ["build", "-buildmode=c-shared", "-ldflags=-checklinkname=0 -s", "-trimpath", "-buildvcs=false"];
    let target = [("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")];
    build.run(&GO, |go| go.envs(target).args(flags).arg("-o").arg(&module).arg("."))?;
    component::wrap(build, &module)
}
