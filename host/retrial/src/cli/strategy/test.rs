//! `retrial strategy test`: a strategy's answers, set against those that its author expects.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use console::style;
use retrial_core::{answer::Reply, text::printable};
use retrial_sandbox::{Limits, Strategy};
use serde::Serialize;
use serde_json::json;

use super::{
    cases::{self, Difference, TestCase},
    rounded,
};
use crate::{
    authoring::{CASES, COMPONENT, Language},
    cli::{limits::LimitArgs, terminal, words},
    strategies::Loader,
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    retrial strategy test strategy.wasm cases.yaml")]
pub(crate) struct Args {
    /// A .wasm file, a project's folder, a shipped strategy or an oci:// reference [default: strategy.wasm]
    component: Option<String>,
    /// The test cases, as YAML or JSON, or `-` for standard input [default: cases.yaml]
    cases: Option<PathBuf>,
    /// Prints the result as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

/// What came of one case.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome<'a> {
    name: &'a str,
    passed: bool,
    differences: Vec<Difference>,
    #[serde(flatten)]
    reply: Reply,
    fuel: u64,
    memory_bytes: u64,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (component, folder) = locate(args.component);
    // The cases come first, since a large component takes seconds to compile.
    let cases = cases::read(&args.cases.unwrap_or_else(|| folder.join(CASES)))?;
    let loader = Loader::with(args.limits.limits())?;
    let (sandbox, limits) = (loader.sandbox(), loader.sandbox().limits());
    let strategy = super::with_component(&loader, &component, |bytes| sandbox.load_bytes(bytes)).await?;

    words::say(&style(format!("{:>18}  {:>9}", "fuel", "memory")).dim().for_stderr().to_string());
    let outcomes: Vec<_> = cases.iter().map(|case| check(&strategy, case)).collect();
    let failed = outcomes.iter().filter(|outcome| !outcome.passed).count();
    let passed = outcomes.len() - failed;
    let total = words::count(outcomes.len(), "case", "cases");
    words::say(&format!("\n{total}: {passed} passed, {failed} failed\n{}", peaks(&outcomes, limits)));
    if args.json {
        let limits = json!({"fuel": limits.fuel, "memoryBytes": limits.memory.0});
        let document = json!({"passed": passed, "failed": failed, "limits": limits, "cases": outcomes});
        terminal::print_json(&document)?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The component to test, and the folder in which its cases are by default.
fn locate(argument: Option<String>) -> (String, PathBuf) {
    let is_project = |name: &str| retrial_sandbox::shipped(name).is_none() && Path::new(name).is_dir();
    let folder = match argument {
        Some(name) if !is_project(&name) => return (name, PathBuf::new()),
        folder => PathBuf::from(folder.unwrap_or_default()),
    };
    warn_if_stale(&Path::new(".").join(&folder));
    (folder.join(COMPONENT).to_string_lossy().into_owned(), folder)
}

fn warn_if_stale(folder: &Path) {
    let Ok(Language { source, .. }) = Language::of(folder) else { return };
    let changed = |file| fs::metadata(folder.join(file)).and_then(|file| file.modified()).ok();
    if changed(COMPONENT).is_some_and(|built| changed(source) > Some(built)) {
        words::warn(&format!("{source} is newer than {COMPONENT}: run `retrial strategy build`"));
    }
}

/// Asks the strategy, and says at once what came of it.
fn check<'a>(strategy: &Strategy, TestCase { name, place, case, expected }: &'a TestCase) -> Outcome<'a> {
    let (reply, usage) = strategy.ask_metered(case);
    let differences = expected.differences(&reply);
    let passed = differences.is_empty();
    let verdict = if passed { style("ok  ").green() } else { style("FAIL").red().bold() }.for_stderr();
    let (fuel, memory) = (grouped(usage.fuel), rounded(usage.memory.0));
    words::say(&format!("{verdict} {fuel:>13}  {memory:>9}  {}", printable(name)));
    if !passed {
        let mut lines = vec![format!("at {place}")];
        for Difference { key, expected, got } in &differences {
            lines.extend([format!("{key}:"), format!("  expected  {expected}"), format!("  got       {got}")]);
        }
        lines.extend(reply.log.iter().map(|line| format!("it logged: {line}")));
        lines.iter().for_each(|line| words::say(&format!("       {}", printable(line))));
    }
    Outcome { name, passed, differences, reply, fuel: usage.fuel, memory_bytes: usage.memory.0 }
}

/// How near the costliest cases came to the limits.
fn peaks(outcomes: &[Outcome], limits: &Limits) -> String {
    let peak = |amount: fn(&Outcome) -> u64, limit: u64, show: fn(u64) -> String| {
        let most = outcomes.iter().map(amount).max().unwrap_or(0);
        format!("{} of {} ({:.1}%)", show(most), show(limit), 100.0 * most as f64 / limit.max(1) as f64)
    };
    let fuel = peak(|outcome| outcome.fuel, limits.fuel, grouped);
    format!("Most fuel: {fuel}. Most memory: {}.", peak(|outcome| outcome.memory_bytes, limits.memory.0, rounded))
}

/// As `1,234,567`.
fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}
