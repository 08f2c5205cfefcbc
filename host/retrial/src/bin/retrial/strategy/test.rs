//! `retrial strategy test`: a strategy's answers, set against those that its author expects.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::SystemTime,
};

use console::style;
use retrial_core::{answer::Reply, text::printable};
use retrial_sandbox::{Limits, Strategy};
use serde::Serialize;
use serde_json::json;

use super::{
    build,
    cases::{self, Difference, TestCase},
    rounded,
};
use crate::{
    authoring::{CASES, COMPONENT, Language, TASKS},
    limits::LimitArgs,
    strategies::Loader,
    terminal, words,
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
    if let Some(folder) = stale_project(component.as_ref())
        && build::run(&build::Args { folder, lang: None, limits: args.limits.clone() }).await? != ExitCode::SUCCESS
    {
        return Ok(ExitCode::FAILURE);
    }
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
    (folder.join(COMPONENT).to_string_lossy().into_owned(), folder)
}

/// The project's folder, if this is a project's component and may not be what its sources build to.
fn stale_project(component: &Path) -> Option<PathBuf> {
    let folder = component.parent().filter(|_| component.ends_with(COMPONENT))?;
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    Language::of(folder).ok()?;
    let built = fs::metadata(component).and_then(|file| file.modified()).ok();
    (built.is_none() || last_edit(folder) > built).then(|| folder.to_owned())
}

fn last_edit(folder: &Path) -> Option<SystemTime> {
    let not_sources = [COMPONENT, CASES, TASKS, "target", "node_modules", "__pycache__"];
    let is_source = |name: &str| !name.starts_with('.') && !not_sources.contains(&name);
    let entries = fs::read_dir(folder).ok()?.flatten().filter(|entry| is_source(&entry.file_name().to_string_lossy()));
    let edited = |entry: fs::DirEntry| match entry.file_type().ok()?.is_dir() {
        true => last_edit(&entry.path()),
        false => fs::metadata(entry.path()).ok()?.modified().ok(),
    };
    entries.filter_map(edited).max()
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
