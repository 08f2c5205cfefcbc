//! Loads a run's strategies, and with `--watch` keeps them up to date.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use anyhow::Context;
use retrial::Reload;
use retrial_core::text::printable;
use retrial_engine::strategy::Strategy;

use super::Args;
use crate::{
    strategies::{self, Loader},
    taskfile::TaskFile,
    words,
};

/// The strategy of each group. Each is loaded once, however many groups name it.
pub(super) async fn load(file: &TaskFile, args: &Args) -> anyhow::Result<Vec<Arc<dyn Strategy>>> {
    let loader = Loader::with(args.limits.limits())?;
    let folder = if args.overrides.strategy.is_some() { Path::new("") } else { &file.plan.folder };
    let (mut by_name, mut checked) = (HashMap::new(), HashSet::new());
    for (index, group) in file.plan.groups.iter().enumerate() {
        let in_place = |error: anyhow::Error| file.strategy_error(index, &error.to_string());
        let name = &group.strategy;
        if !by_name.contains_key(name) {
            by_name.insert(name.clone(), loader.load(name, folder).await.map_err(in_place)?);
        }
        if checked.insert((name, &group.params)) {
            strategies::check_params(name, &by_name[name], &group.params).await.map_err(in_place)?;
        }
    }
    let of_groups = file.plan.groups.iter().map(|group| Arc::new(by_name[&group.strategy].clone()) as _).collect();
    if args.watch {
        watch(by_name).await?;
    }
    Ok(of_groups)
}

async fn watch(by_name: HashMap<String, retrial::Strategy>) -> anyhow::Result<()> {
    let mut watches_any = false;
    for (name, strategy) in by_name {
        let trouble = format!("cannot watch the strategy `{name}`");
        watches_any |= strategy.watch(move |reload| tell(&name, reload)).await.context(trouble)?;
    }
    if !watches_any {
        words::warn("--watch has nothing to watch: no task's strategy is a file");
    }
    Ok(())
}

fn tell(name: &str, reload: Reload) {
    match reload {
        Reload::Swapped(digest) => words::say(&printable(&format!("Strategy `{name}` was reloaded: {digest}"))),
        Reload::Refused(why) => words::warn(&format!(
            "Strategy `{name}` keeps its last good version, since the new one does not load: {why}"
        )),
        _ => {}
    }
}
