//! TypeScript, checked by tsc and built by jco on QuickJS.

use std::fs;

use super::{Build, Error, Language, Tool, WIT, build::path_with};

pub(super) const LANGUAGE: Language = Language {
    name: "typescript",
    marker: "package.json",
    source: "strategy.ts",
    files: &[
        embed!("starters/typescript/" => "":
            ".gitignore", "README.md", "package.json", "rolldown.config.js", "strategy.ts", "tsconfig.json"
        ),
        embed!("sdk/typescript/" => "sdk/":
            "answer.ts", "component.ts", "console.ts", "context.ts", "failure.ts",
            "host.d.ts", "index.ts", "inputs.ts", "outputs.ts"
        ),
        &[(INTERFACE, WIT)],
    ],
    named: &[],
    build,
};

const INTERFACE: &str = "wit/strategy.wit";
const INSTALL: &str = "in the project, run `npm install`";
const NODE: Tool = Tool { program: "node", install: "install Node.js from https://nodejs.org" };
const TSC: Tool = Tool { program: "tsc", install: INSTALL };
const JCO: Tool = Tool { program: "jco", install: INSTALL };

fn build(build: &Build) -> Result<(), Error> {
    // tsc and jco are scripts, which fail with an obscure error if Node.js is missing.
    build.read(&NODE, |node| node.arg("--version"))?;
    let path = path_with(build.project().join("node_modules/.bin"));
    // jco strips the types without checking them.
    build.run(&TSC, |tsc| tsc.env("PATH", &path).args(["--project", "."]))?;

    // jco adds imports to the WIT when the source uses an API of Node.js, and never removes them. So it gets a copy.
    let (original, copy) = (build.project().join(INTERFACE), build.scratch().join("strategy.wit"));
    fs::copy(&original, &copy).map_err(Error::io("read", original))?;
    build.run(&JCO, |jco| {
        jco.env("PATH", &path).args(["componentize", "sdk/component.ts", "--bundle-config", "rolldown.config.js"]);
        // The default engine makes a component that is eight times as large, and as slow to compile.
        jco.args(["--backend", "qjs", "--backend-qjs-disable-async"]);
        jco.args(["--world-name", "error-strategy", "--wit"]).arg(&copy).arg("--out").arg(build.output())
    })
}
