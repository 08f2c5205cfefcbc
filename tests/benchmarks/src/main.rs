//! The benchmarks that need a program of their own. The scripts beside this crate start it.

mod causes;
mod cluster;
mod decisions;
mod measure;
mod tenants;

use std::env;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let runtime = tokio::runtime::Runtime::new;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["decisions", extism, opa] => decisions::beside_peers(extism, opa),
        ["language", name, component] => decisions::in_language(name, component),
        ["causes"] => causes::run(),
        ["tenants"] => runtime()?.block_on(tenants::run()),
        ["job", namespace, manager, failing] => runtime()?.block_on(cluster::job::run(namespace, manager, failing)),
        ["replacement", namespace] => runtime()?.block_on(cluster::replacement::run(namespace)),
        ["crowd", prefix, controller] => runtime()?.block_on(cluster::crowd::run(prefix, controller)),
        ["failed-pods", namespace] => runtime()?.block_on(cluster::failed_pods::run(namespace)),
        _ => anyhow::bail!("this program is for tests/bench"),
    }
}
