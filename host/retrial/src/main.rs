//! The `retrial` command.

fn main() -> std::process::ExitCode {
    retrial::cli::main()
}
