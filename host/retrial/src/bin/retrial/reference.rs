//! `retrial schema` and `retrial completions`.

use std::process::ExitCode;

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, terminal};
use crate::{decide, taskfile};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Schema {
    /// A task file
    Tasks,
    /// What `retrial decide` reads
    Decide,
}

pub(super) fn schema(of: Schema) -> anyhow::Result<ExitCode> {
    let schema = match of {
        Schema::Tasks => taskfile::schema(),
        Schema::Decide => decide::schema(),
    };
    print(format!("{schema:#}\n").as_bytes())
}

pub(super) fn completions(shell: Shell) -> anyhow::Result<ExitCode> {
    // The generator would offer hidden commands, so it gets a copy without them. It writes to a buffer, since it
    // panics at a closed pipe.
    let (whole, mut script) = (Cli::command(), Vec::new());
    let mut public = Command::new("retrial")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()));
    clap_complete::generate(shell, &mut public, "retrial", &mut script);
    print(&script)
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    terminal::print(|out| out.write_all(text))?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn check_examples(command: &Command, name: &str) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.split(['\n', '|', '>']).map(str::trim).filter(|it| it.starts_with(name)).collect();
        assert!(!examples.is_empty(), "`{name} --help` has no example");
        for example in examples {
            Cli::try_parse_from(example.split(' ')).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
            check_examples(inner, &format!("{name} {}", inner.get_name()));
        }
    }

    #[test]
    fn the_help_of_each_command_has_an_example_that_it_accepts() {
        check_examples(&Cli::command(), "retrial");
    }
}
