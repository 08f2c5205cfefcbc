//! Python, built by componentize-py.

use super::{Build, Error, Language, Tool, WIT, search_path};

pub(super) const LANGUAGE: Language = Language {
    name: "python",
    marker: "pyproject.toml",
    source: "strategy.py",
    files: &[
        (".gitignore", include_str!("../../../../templates/python/gitignore")),
        ("README.md", include_str!("../../../../templates/python/README.md")),
        ("pyproject.toml", include_str!("../../../../templates/python/pyproject.toml")),
        ("requirements.txt", include_str!("../../../../templates/python/requirements.txt")),
        ("retrial_strategy/__init__.py", include_str!("../../../../templates/python/retrial_strategy/__init__.py")),
        ("retrial_strategy/answer.py", include_str!("../../../../templates/python/retrial_strategy/answer.py")),
        ("retrial_strategy/component.py", include_str!("../../../../templates/python/retrial_strategy/component.py")),
        ("retrial_strategy/context.py", include_str!("../../../../templates/python/retrial_strategy/context.py")),
        ("retrial_strategy/failure.py", include_str!("../../../../templates/python/retrial_strategy/failure.py")),
        ("retrial_strategy/inputs.py", include_str!("../../../../templates/python/retrial_strategy/inputs.py")),
        ("retrial_strategy/outputs.py", include_str!("../../../../templates/python/retrial_strategy/outputs.py")),
        ("strategy.py", include_str!("../../../../templates/python/strategy.py")),
        ("wit/strategy.wit", WIT),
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
            tool.env("PATH", search_path::with_first(environment.join("bin"))).env("VIRTUAL_ENV", &environment);
        }
        tool.args(["--quiet", "--wit-path", "wit", "--world", "error-strategy"]);
        tool.args(["componentize", "retrial_strategy.component", "--output"]).arg(build.output())
    })
}
