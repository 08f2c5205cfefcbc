//! Finds the cluster and the credentials, as kubectl does.

use std::{env, path::PathBuf, time::Duration};

use kube::{Client, Config, config::Kubeconfig};
use retrial_core::text::printable;

use super::{Error, Options, context};

const CONNECT_TIME: Duration = Duration::from_secs(10);

pub(super) struct Found {
    pub client: Client,
    pub server: String,
    /// None inside a cluster.
    pub context: Option<String>,
}

pub(super) async fn find(options: &Options) -> Result<Found, Error> {
    let (mut config, context, place) = read(options)?;
    // The client's own retries would hide a 429 or a 503 from the backoff controller.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIME);
    let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
    let plugin = config.auth_info.exec.as_ref().and_then(|exec| Some(printable(exec.command.as_ref()?).into_owned()));
    // Making the client runs the credential plugin, if there is one, and waits for it.
    match tokio::task::spawn_blocking(|| Client::try_from(config)).await {
        Ok(Ok(client)) => Ok(Found { client, server, context }),
        Ok(Err(kube::Error::Auth(why))) => Err(match plugin {
            Some(plugin) => Error::Plugin { plugin, why: first_line(&why) },
            None => Error::Credentials { server, why: first_line(&why) },
        }),
        Ok(Err(why)) => Err(Error::Kubeconfig { place, why: first_line(&why) }),
        Err(why) => Err(Error::Kubeconfig { place, why: first_line(&why) }),
    }
}

/// The configuration, its context, and where it was found.
fn read(options: &Options) -> Result<(Config, Option<String>, String), Error> {
    let mut paths = candidates(options);
    let looked_at = shown(&paths);
    paths.retain(|path| path.exists());
    let chosen = options.context.clone().filter(|name| !name.is_empty());
    if paths.is_empty() {
        let inside = (options.kubeconfig.is_none() && chosen.is_none()).then(Config::incluster).and_then(Result::ok);
        let place = "of the pod's service account".to_owned();
        return inside.map(|config| (config, None, place)).ok_or(Error::NoKubeconfig(looked_at));
    }

    let mut merged = Kubeconfig::default();
    for path in &paths {
        let unusable = |why| Error::Kubeconfig { place: path.display().to_string(), why: first_line(&why) };
        merged = Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).map_err(unusable)?;
    }
    let place = shown(&paths);
    let names: Vec<_> = merged.contexts.iter().map(|context| context.name.as_str()).collect();
    let known =
        if names.is_empty() { "it has none".into() } else { format!("it has {}", printable(&names.join(", "))) };
    let context = match chosen.or(merged.current_context.clone()).filter(|name| !name.is_empty()) {
        None => return Err(Error::NoContext { place, known }),
        Some(name) if names.contains(&name.as_str()) => name,
        Some(name) => return Err(Error::UnknownContext { place, name: printable(&name).into_owned(), known }),
    };
    match context::config(&merged, &context) {
        Ok(config) => Ok((config, Some(context), place)),
        Err(why) => Err(Error::Kubeconfig { place, why: first_line(&*why) }),
    }
}

fn candidates(options: &Options) -> Vec<PathBuf> {
    match (&options.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        (None, None) => vec![env::home_dir().unwrap_or_else(|| "~".into()).join(".kube/config")],
    }
}

fn shown(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

/// Further lines quote the file, which holds secrets.
fn first_line(error: &dyn std::error::Error) -> String {
    printable(error.to_string().lines().next().unwrap_or_default()).into_owned()
}
