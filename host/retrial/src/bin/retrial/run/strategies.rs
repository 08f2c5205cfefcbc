//! Loads a run's strategies, and with `--watch` keeps them up to date.

use std::{collections::HashSet, path::Path, sync::Arc};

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

/// The strategy of each group.
pub(super) async fn load(file: &TaskFile, args: &Args) -> anyhow::Result<Vec<Arc<dyn Strategy>>> {
    let loader = Loader::with(args.limits.limits())?;
    let (mut loaded, mut checked) = (Vec::<Arc<dyn Strategy>>::new(), HashSet::new());
    for (index, group) in file.plan.groups.iter().enumerate() {
        let in_place = |error: strategies::Error| file.strategy_error(index, &error.to_string());
        let folder = if args.strategy.is_some() { Path::new("") } else { &file.plan.folder };
        let strategy = loader.load(&group.strategy, folder).await.map_err(in_place)?;
        if checked.insert((&group.strategy, &group.params)) {
            strategies::check_params(&group.strategy, &strategy, &group.params).await.map_err(in_place)?;
        }
        loaded.push(Arc::new(strategy));
    }
    if args.watch {
        watch(loader).await?;
    }
    Ok(loaded)
}

async fn watch(loader: Loader) -> anyhow::Result<()> {
    let mut watches_any = false;
    for (name, strategy) in loader.into_loaded() {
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
