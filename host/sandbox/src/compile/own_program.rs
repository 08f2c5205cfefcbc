//! Makes any program that links this crate its own compile helper, with no change to its `main`.
//!
//! The program is started again with a variable set, and a hook that runs before `main` takes the process over.

use std::{env, fs, path::Path, process::Command};

use crate::error::LoadError;

const PROGRAM: &str = "/proc/self/exe";
const VARIABLE: &str = "RETRIAL_IS_COMPILE_HELPER";

#[cfg(target_os = "linux")]
#[used]
#[expect(unsafe_code, reason = "the loader calls the functions of this section before `main`")]
#[unsafe(link_section = ".init_array")]
static HOOK: extern "C" fn() = take_over;

extern "C" fn take_over() {
    if env::var_os(VARIABLE).is_some() {
        let has_failed = super::compile_helper() != std::process::ExitCode::SUCCESS;
        std::process::exit(has_failed.into());
    }
}

pub(super) fn command() -> Result<Command, LoadError> {
    // If this crate is in a shared library, as under Python, the program has no hook, and would run its own `main`.
    let (maps, program) = (fs::read_to_string("/proc/self/maps"), fs::read_link(PROGRAM));
    if !maps
        .ok()
        .zip(program.ok())
        .is_some_and(|(maps, program)| is_in_program(&maps, &program, take_over as *const () as usize))
    {
        let cure = "set `Compiler::Helper`, or `Compiler::InProcess` if you trust every strategy's author";
        return Err(LoadError::Host(format!("only a program on Linux can be its own compile helper: {cure}")));
    }
    let mut command = Command::new(PROGRAM);
    command.env(VARIABLE, "1");
    Ok(command)
}

/// Whether the code at this address comes from the program's own file.
fn is_in_program(maps: &str, program: &Path, address: usize) -> bool {
    let holds = |line: &str| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        Some((usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?).contains(&address))
    };
    maps.lines()
        .any(|line| holds(line) == Some(true) && line.find('/').is_some_and(|at| Path::new(&line[at..]) == program))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_in_a_loaded_library_is_not_the_programs_own() {
        let maps = "1000-2000 r-xp 0 fd:00 7   /usr/bin/python 3\n3000-4000 r-xp 0 fd:00 8   /opt/retrial.so\n";
        let is_own = |address| is_in_program(maps, Path::new("/usr/bin/python 3"), address);
        assert_eq!([0x1800, 0x3800, 0x5000].map(is_own), [true, false, false]);
    }
}
