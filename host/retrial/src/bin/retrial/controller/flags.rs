//! What an operator can set.

use std::{num::NonZero, path::PathBuf, time::Duration};

use retrial_controller::{DefaultStrategy, Settings, Shard};
use retrial_core::{
    backoff, names,
    settings::parse,
    setup::{ChangeKind, Resources},
    units::Bytes,
};

use crate::{cluster::ClusterArgs, document, limits::LimitArgs, taskfile};

#[derive(Debug, clap::Parser)]
#[command(name = "retrial controller", no_binary_name = true, about = None)]
#[command(mut_arg("namespace", |flag| flag.help("The one namespace to serve [default: all]").value_parser(namespace)))]
pub(super) struct Flags {
    /// Serves only this part of the namespaces, such as 2/4. Each part needs its own --lease-namespace
    #[arg(long, value_name = "K/N", default_value = "1/1", conflicts_with = "namespace")]
    shard: Shard,
    /// The most requests a second that it makes for Jobs [default: as many as the API server takes]
    #[arg(long, value_name = "N")]
    api_qps: Option<NonZero<u32>>,
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "HOST:PORT", default_value = ":8080")]
    pub(super) http_addr: String,
    /// The namespace of the Lease [default: --namespace, else the pod's or the context's]
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    lease_namespace: Option<String>,
    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = lease_duration)]
    lease_duration: Duration,
    /// Keeps each decision in this folder, for `retrial report` and `retrial replay`
    #[arg(long, value_name = "DIR")]
    pub(super) audit_dir: Option<PathBuf>,
    /// The most that the audit log takes; its oldest files make room
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = audit_size)]
    pub(super) audit_size: Bytes,
    /// The form of the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    pub(super) log_format: LogFormat,

    /// A ceiling on retries that no tenant can raise, such as memory=8Gi; repeat it, or use commas
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = ceiling, help_heading = "Tenants")]
    resource_limit: Vec<Resources>,
    /// The only kinds of change that a strategy may make, such as memory,avoidNodes; or none [default: all]
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = change, help_heading = "Tenants")]
    allow_change: Option<Vec<Option<ChangeKind>>>,
    /// A host that strategies may be pulled from, as host, host:port or *.domain [default: none]
    #[arg(long, value_name = "HOST", value_delimiter = ',', value_parser = registry, help_heading = "Tenants")]
    allow_registry: Vec<String>,
    /// How many ErrorStrategies a namespace may use
    #[arg(long, value_name = "N", default_value_t = 32, help_heading = "Tenants")]
    strategies_per_namespace: usize,
    /// A setting of each namespace's backoff, as in a task file, such as threshold=5 or maxDelay=30s
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair, help_heading = "Tenants")]
    backoff: Vec<(String, String)>,

    /// Serves Jobs whose namespace has no strategy for them, and answers for one that faults
    #[arg(long, value_name = "S", default_value = DefaultStrategy::STOCK, help_heading = "Default strategy")]
    pub(super) default_strategy: String,
    /// Its parameters, as JSON or YAML [default: for adaptive, to retry all that a Job can outlast]
    #[arg(long, value_name = "TEXT", help_heading = "Default strategy")]
    pub(super) default_params: Option<String>,
    /// Its wait after attempt 1, which doubles up to 10m
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse::wait, help_heading = "Default strategy")]
    pub(super) default_retry_delay: Duration,

    #[command(flatten)]
    pub(super) limits: LimitArgs,
    #[command(flatten)]
    pub(super) cluster: ClusterArgs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum LogFormat {
    Json,
    Text,
}

impl Flags {
    pub(super) fn served(&self) -> Option<String> {
        self.cluster.namespace.clone()
    }

    /// Read as a task file's `backoff` is, so that the two have the same keys and checks.
    pub(super) fn backoff(&self) -> Result<backoff::Config, taskfile::Error> {
        let map: serde_json::Map<_, _> =
            self.backoff.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
        let documents = document::parse("--backoff", serde_json::Value::Object(map).to_string())?;
        let config = documents.first().map_or(Ok(backoff::Config::default()), taskfile::settings::backoff);
        // The place is in JSON that the user never wrote.
        config.map_err(|error| taskfile::Error::new(format!("--backoff: {}", error.message())))
    }

    /// `home` is the namespace of the connection.
    pub(super) fn settings(&self, backoff: backoff::Config, home: &str) -> Settings {
        let is_forbidden =
            |kind: &ChangeKind| self.allow_change.as_ref().is_some_and(|all| !all.contains(&Some(*kind)));
        Settings {
            namespace: self.served(),
            shard: self.shard,
            request_rate: self.api_qps,
            backoff,
            ceilings: self.resource_limit.iter().fold(Resources::default(), |earlier, later| later.or(&earlier)),
            forbidden_changes: ChangeKind::ALL.iter().copied().filter(is_forbidden).collect(),
            registries: self.allow_registry.clone(),
            strategies_per_namespace: self.strategies_per_namespace,
            lease_namespace: self.lease_namespace.clone().unwrap_or_else(|| home.to_owned()),
            lease_duration: self.lease_duration,
        }
    }
}

/// An empty name, as from a variable that is not set, must not come to mean all namespaces.
pub(super) fn namespace(name: &str) -> Result<String, &'static str> {
    names::is_namespace(name)
        .then(|| name.to_owned())
        .ok_or("a namespace's name is up to 63 small letters, digits and `-`")
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let period = parse::wait(text)?;
    (1..=86_400).contains(&period.as_secs()).then_some(period).ok_or("give from 1s to 24h".into())
}

fn audit_size(text: &str) -> Result<Bytes, String> {
    let size = parse::value::<Bytes>(text)?;
    (size >= Bytes::mebibytes(1)).then_some(size).ok_or("give at least 1Mi".into())
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write a name, `=` and its value")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

fn ceiling(text: &str) -> Result<Resources, String> {
    let ((name, amount), mut ceiling) = (pair(text)?, Resources::default());
    parse::amount(&name, &amount, &mut ceiling).map(|()| ceiling)
}

fn change(name: &str) -> Result<Option<ChangeKind>, String> {
    match ChangeKind::ALL.iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim())) {
        None if name != "none" => {
            let kinds: Vec<_> = ChangeKind::ALL.iter().map(|kind| kind.name()).collect();
            Err(format!("name one of {}, or none", kinds.join(", ")))
        }
        kind => Ok(kind.copied()),
    }
}

/// An entry with a scheme or a path would match nothing, and say nothing of it.
fn registry(host: &str) -> Result<String, &'static str> {
    let name = host.trim().strip_prefix("*.").unwrap_or(host.trim());
    let is_host = !name.is_empty() && !name.contains(['/', '*', '@', ' ']);
    is_host
        .then(|| host.trim().to_owned())
        .ok_or("write a host alone, like ghcr.io, registry.lab:5000 or *.example.com")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn settings(line: &str) -> Result<Settings, String> {
        let flags = Flags::try_parse_from(line.split_whitespace()).map_err(|error| error.to_string())?;
        Ok(flags.settings(flags.backoff().map_err(|error| error.to_string())?, "home"))
    }

    #[test]
    fn by_default_every_change_is_allowed_and_no_registry() {
        let settings = settings("").unwrap();
        assert_eq!((settings.forbidden_changes.len(), settings.registries.len()), (0, 0));
        assert_eq!((settings.namespace, settings.backoff), (None, backoff::Config::default()));
    }

    #[test]
    fn lists_are_read() {
        let line = "--resource-limit memory=8Gi,nvidia.com/gpu=2 --allow-change memory,avoidnodes --backoff threshold=9,window=2m";
        let Settings { ceilings, forbidden_changes, backoff, .. } = settings(line).unwrap();
        assert_eq!(ceilings.to_string(), "memory 8Gi, nvidia.com/gpu 2");
        assert_eq!(forbidden_changes, ChangeKind::ALL[1..8]);
        assert_eq!((backoff.threshold, backoff.window.as_secs()), (9, 120));
        assert_eq!(settings("--allow-change none").unwrap().forbidden_changes, ChangeKind::ALL);
    }

    #[test]
    fn a_setting_that_would_do_nothing_or_too_much_is_refused() {
        let cases = [
            ("--namespace=", "a namespace's name"),
            ("--allow-registry https://ghcr.io", "a host alone"),
            ("--allow-change ram", "name one of memory"),
            ("--resource-limit memory=0", "cannot be zero"),
            ("--backoff treshold=1", "threshold"),
            ("--lease-duration 100ms", "from 1s"),
        ];
        for (line, words) in cases {
            let why = settings(line).unwrap_err();
            assert!(why.contains(words), "{line}: {why}");
        }
    }

    #[test]
    fn an_error_in_backoff_quotes_only_what_was_typed() {
        let why = settings("--backoff jitter=7").unwrap_err();
        assert_eq!(why, "--backoff: `7` is no share of a delay: write a number from 0 to 1, like `0.2`");
    }
}
