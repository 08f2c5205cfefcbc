//! Python, built by componentize-py.

use super::{Build, Error, Language, Tool, WIT, build::path_with};

pub(super) const LANGUAGE: Language = Language {
    name: "python",
    marker: "pyproject.toml",
    source: "strategy.py",
    files: &[
        embed!("starters/python/" => "":
            ".gitignore", "README.md", "pyproject.toml", "requirements.txt", "strategy.py"
        ),
        embed!("sdk/python/retrial_strategy/" => "retrial_strategy/":
            "__init__.py", "answer.py", "component.py", "context.py", "failure.py", "inputs.py", "outputs.py"
        ),
        &[("wit/strategy.wit", WIT)],
    ],
    named: &[],
    build,
};

const COMPONENTIZE: Tool = Tool {
    program: "componentize-py",
    install: "in the project, run `python3 -m venv .venv && .venv/bin/pip install -r requirements.txt`",
};

fn build(build: &Build) -> Result<(), Error> {
    let environment = build.project().join(".venv");
    build.run(&COMPONENTIZE, |tool| {
        if environment.is_dir() {
            // As if it were activated, so that the strategy can import the packages that it holds.
            tool.env("PATH", path_with(environment.join("bin"))).env("VIRTUAL_ENV", &environment);
        }
        tool.args(["--quiet", "--wit-path", "wit", "--world", "error-strategy"]);
        tool.args(["componentize", "retrial_strategy.component", "--output"]).arg(build.output())
    })
}
