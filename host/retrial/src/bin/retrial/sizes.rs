//! `retrial sizes`: lists remembered sizes, and forgets them.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{anyhow, bail};
use retrial_controller::lessons::{self, Spec};
use retrial_core::text::{self, printable};
use retrial_engine::{
    record::Record,
    state::{self, State},
    view::{self, SizesView},
};
use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    request_error::RequestError,
};
use serde_json::{Value, json};

use super::{cluster::ScopeArgs, recorded, terminal, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  retrial sizes .retrial/tasks\n  retrial sizes -n lab --forget cronjob/nightly")]
pub(crate) struct Args {
    /// A run's state folder [default: the cluster's Jobs]
    #[arg(conflicts_with_all = ["all_namespaces", "namespace", "context", "kubeconfig"])]
    dir: Option<PathBuf>,
    /// Forgets the sizes of this name, as the list shows it; repeat it for more
    #[arg(long, value_name = "NAME", conflicts_with = "all_namespaces")]
    forget: Vec<String>,
    /// Forgets all sizes that the list shows
    #[arg(long, conflicts_with = "forget")]
    forget_all: bool,
    /// Prints the list, or what was forgotten, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let sizes = match &args.dir {
        Some(folder) => in_folder(folder, &args)?,
        None => in_cluster(&args.scope.cluster.connect().await?, &args).await?,
    };
    if args.json {
        terminal::print_json(&sizes)?;
    } else if sizes.is_empty() {
        let hint = if args.dir.is_some() { "" } else { " for Jobs. To see a run's sizes, name its state folder" };
        words::say(&format!("No size is remembered{hint}"));
    } else {
        let verb = if args.forgets() { "Forgot " } else { "" };
        let lines = sizes.iter().flat_map(|sizes| {
            let namespace = sizes.namespace.as_ref().filter(|_| args.scope.all_namespaces);
            let scope = namespace.map(|name| format!("{name}: ")).unwrap_or_default();
            sizes.lines().map(move |line| format!("{verb}{scope}{line}"))
        });
        terminal::print(|out| lines.into_iter().try_for_each(|line| writeln!(out, "{}", printable(&line))))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn forgets(&self) -> bool {
        self.forget_all || !self.forget.is_empty()
    }

    fn picks(&self, sizes: &SizesView) -> bool {
        self.forget.is_empty() || self.forget.contains(&sizes.name)
    }

    /// Checks all names before any is forgotten.
    fn check_names<'a>(&self, known: impl Iterator<Item = &'a SizesView> + Clone) -> anyhow::Result<()> {
        let known = known.map(|sizes| sizes.name.as_str());
        let Some(name) = self.forget.iter().find(|name| !known.clone().any(|it| it == *name)) else { return Ok(()) };
        let cure = text::did_you_mean(name, known).unwrap_or("leave --forget out to list the names".to_owned());
        bail!("--forget: no size is remembered for `{name}`: {cure}")
    }
}

fn in_folder(folder: &Path, args: &Args) -> anyhow::Result<Vec<SizesView>> {
    if folder.is_file() {
        bail!(
            "{} is a file: name a state folder, such as {}",
            folder.display(),
            state::default_folder(folder).display()
        );
    }
    let journal = recorded::journal_at(folder)?;
    if !args.forgets() {
        return Ok(view::sizes(&Record::read(&journal)?.0));
    }
    let mut state = State::open(folder, true).map_err(|error| match error {
        state::Error::Busy(_) => anyhow!("a run is using {}: forget its sizes once it has ended", folder.display()),
        error => error.into(),
    })?;
    let mut sizes = view::sizes(&state.record);
    args.check_names(sizes.iter())?;
    sizes.retain(|sizes| args.picks(sizes));
    sizes.iter().try_for_each(|sizes| state.forget_sizes(&sizes.name))?;
    Ok(sizes)
}

async fn in_cluster(cluster: &Cluster, args: &Args) -> anyhow::Result<Vec<SizesView>> {
    let explained = |error: RequestError| match error.code() {
        Some(404) => anyhow!(
            "the cluster has no Lessons of retrial's controller: install it with `retrial controller manifests`, \
             or name a run's state folder"
        ),
        _ => cluster.error(&error).into(),
    };
    let path = lessons::path(args.scope.namespace(cluster));
    let read = |object: Value| {
        let (namespace, spec) = (object["metadata"]["namespace"].as_str()?, Spec::read(&object["spec"]));
        let path = format!("{}/{}", lessons::path(Some(namespace)), object["metadata"]["name"].as_str()?);
        Some((SizesView::of(Some(namespace.to_owned()), &spec.of, &spec.sizes)?, path))
    };
    let mut found = Vec::new();
    cluster.list(&path, |object| found.extend(read(object))).await.map_err(explained)?;
    args.check_names(found.iter().map(|(sizes, _)| sizes))?;
    found.retain(|(sizes, _)| args.picks(sizes));
    let options = json!({});
    for (_, path) in found.iter().filter(|_| args.forgets()) {
        let deleted = Retries::briefly(|| cluster.delete(path, &options)).await;
        deleted.err().filter(|error| error.code() != Some(404)).map_or(Ok(()), |error| Err(explained(error)))?;
    }
    Ok(found.into_iter().map(|(sizes, _)| sizes).collect())
}
