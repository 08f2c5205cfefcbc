//! Finds the credentials for a registry, as Docker stores them.

use std::{env, fmt, fs, io, path::PathBuf, thread, time::Duration};

use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::{Reference, error::shown, hosts::endpoint, pull_secret, reference::DOCKER_HUB};

/// Long enough to unlock a keychain.
const HELPER_TIME: Duration = Duration::from_secs(60);
/// A tenant writes the Secret, and could otherwise use it to try many passwords on a registry.
const MOST_TRIED: usize = 16;
const NONE_STORED: &str = "none are stored for it";

/// Where credentials come from.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Credentials {
    /// `config.json` in `DOCKER_CONFIG` or `~/.docker`, and the credential helpers that it names.
    #[default]
    Docker,
    /// The JSON of a pull Secret, in the form of `.dockerconfigjson` or `.dockercfg`. No helper is ever run for it.
    DockerConfig(String),
    /// None are sent.
    Anonymous,
}

impl Credentials {
    /// Those to try, in order. The error says why there are none. It is shown only if anonymous access is then refused.
    pub(super) async fn find(&self, reference: &Reference) -> Result<Vec<DockerCredential>, String> {
        let registry = reference.registry();
        match self {
            Self::Anonymous => Err("none were given".to_owned()),
            Self::DockerConfig(text) => {
                let config = parse(text).ok_or("the pull Secret holds no Docker configuration")?;
                let auths = config.get("auths").unwrap_or(&config).as_object().ok_or(NONE_STORED)?;
                let entries = pull_secret::entries_for(auths, reference).into_iter().take(MOST_TRIED);
                let read: Vec<_> =
                    entries.map(|entry| look_up(json!({"auths": {registry: entry}}), registry)).collect();
                if read.iter().any(Result::is_ok) {
                    return Ok(read.into_iter().flatten().collect());
                }
                Err(read.into_iter().find_map(Result::err).unwrap_or_else(|| NONE_STORED.to_owned()))
            }
            Self::Docker => {
                let (registry, (sender, found)) = (registry.to_owned(), oneshot::channel());
                // Not the runtime's blocking pool, whose shutdown would wait for a helper that hangs.
                let ask = move || sender.send(docker_config().and_then(|config| look_up(config, &registry)));
                thread::Builder::new().spawn(ask).map_err(|error| format!("they cannot be looked up ({error})"))?;
                let answer = timeout(HELPER_TIME, found).await.ok().and_then(Result::ok);
                Ok(vec![answer.ok_or("Docker's credential helper did not answer")??])
            }
        }
    }

    pub(super) fn cure(&self, registry: &str) -> String {
        match self {
            Self::Docker => format!("run `docker login {registry}`"),
            Self::DockerConfig(_) => format!("put valid credentials for `{registry}` in the pull Secret"),
            Self::Anonymous => format!("name a pull Secret for `{registry}`"),
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Docker => "Docker",
            Self::DockerConfig(_) => "DockerConfig(..)",
            Self::Anonymous => "Anonymous",
        })
    }
}

fn docker_config() -> Result<Value, String> {
    let chosen = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let path = chosen.or_else(|| Some(env::home_dir()?.join(".docker"))).ok_or(NONE_STORED)?.join("config.json");
    match fs::read_to_string(&path) {
        Ok(text) => parse(&text).ok_or_else(|| format!("{} is no JSON object", path.display())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(NONE_STORED.to_owned()),
        Err(error) => Err(format!("{} cannot be read ({error})", path.display())),
    }
}

fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok().filter(Value::is_object)
}

fn look_up(mut config: Value, registry: &str) -> Result<DockerCredential, String> {
    drop_empty_text(&mut config);
    let config = config.to_string();
    let under = |name| get_credential_from_reader(config.as_bytes(), name);
    let found = if endpoint(registry) == endpoint(DOCKER_HUB) {
        // The name under which `docker login` files Docker Hub, also with helpers.
        under("https://index.docker.io/v1/").or_else(|_| under(registry))
    } else {
        under(registry)
    };
    // What a helper printed may be a secret, so it is never quoted.
    found.map_err(|error| match error {
        CredentialRetrievalError::NoCredentialConfigured => NONE_STORED.to_owned(),
        CredentialRetrievalError::HelperFailure { stdout, .. } if stdout.contains("credentials not found") => {
            NONE_STORED.to_owned()
        }
        CredentialRetrievalError::HelperFailure { helper, .. } => format!("`{}` failed", shown(&helper)),
        CredentialRetrievalError::HelperCommunicationError => {
            "the credential helper that Docker's config.json names is not on PATH".to_owned()
        }
        _ => "those stored for it are malformed".to_owned(),
    })
}

/// To Docker an empty `auth`, `identitytoken` or `credsStore` is an absent one.
fn drop_empty_text(value: &mut Value) {
    if let Value::Object(entries) = value {
        entries.retain(|_, entry| entry != "");
        entries.values_mut().for_each(drop_empty_text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn find(secret: Value, registry: &str) -> Result<Vec<DockerCredential>, String> {
        Credentials::DockerConfig(secret.to_string()).find(&format!("oci://{registry}/lab/s:1").parse().unwrap()).await
    }

    #[tokio::test]
    async fn a_pull_secret_is_read_in_each_of_its_forms() {
        for (secret, registry) in [
            (json!({"auths": {"a.test": {"auth": "bWU6cHc=", "identitytoken": ""}}}), "a.test"),
            (json!({"auths": {"https://a.test/v2/": {"username": "me", "password": "pw", "auth": ""}}}), "a.test"),
            (json!({"a.test": {"auth": "bWU6cHc="}}), "a.test"),
            (json!({"auths": {"https://index.docker.io/v1/": {"auth": "bWU6cHc="}}}), "docker.io"),
            (json!({"auths": {"docker.io": {"auth": "bWU6cHc="}}}), "docker.io"),
        ] {
            let expected = DockerCredential::UsernamePassword("me".into(), "pw".into());
            assert_eq!(find(secret.clone(), registry).await, Ok(vec![expected]), "{secret}");
            assert_eq!(find(secret, "b.test").await, Err(NONE_STORED.to_owned()));
        }
    }

    #[tokio::test]
    async fn a_pull_secret_runs_no_helper() {
        // An attempt to run this one would end in "not on PATH".
        let secret = json!({"auths": {}, "credsStore": "absent", "credHelpers": {"a.test": "absent"}});
        assert_eq!(find(secret, "a.test").await, Err(NONE_STORED.to_owned()));
    }

    #[test]
    fn debug_output_hides_the_secret() {
        assert_eq!(format!("{:?}", Credentials::DockerConfig("secret".into())), "DockerConfig(..)");
    }
}
