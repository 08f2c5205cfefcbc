//! Which addresses may be contacted, and which of them without TLS. Every request is checked here first.

use std::net::IpAddr;

use reqwest::Url;

use super::{Error, error::shown, reference::DOCKER_HUB};

pub(super) struct Hosts {
    allowed: Option<Vec<String>>,
    insecure: Vec<String>,
    /// Only a registry on this machine may point to plain HTTP on this machine.
    registry_is_loopback: bool,
}

impl Hosts {
    pub(super) fn new(registry: &Url, allowed: Option<Vec<String>>, insecure: &str) -> Self {
        let insecure = insecure.split([',', ' ']).map(str::to_owned).collect();
        Self { allowed, insecure, registry_is_loopback: is_loopback(registry) }
    }

    pub(super) fn check(&self, url: &Url) -> Result<(), Error> {
        if self.allowed.as_ref().is_some_and(|allowed| !is_listed(url, allowed)) {
            return Err(Error::HostNotAllowed { host: authority(url) });
        }
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.may_be_plain(url) => Ok(()),
            _ => Err(Error::PlainHttp { host: authority(url) }),
        }
    }

    pub(super) fn may_be_plain(&self, url: &Url) -> bool {
        (self.registry_is_loopback && is_loopback(url)) || is_listed(url, &self.insecure)
    }
}

/// The host that serves a registry's API.
pub(super) fn endpoint(registry: &str) -> &str {
    if matches!(registry, DOCKER_HUB | "index.docker.io") { "registry-1.docker.io" } else { registry }
}

/// The host and any unusual port. The rest of an address may hold a signature, and is never shown.
pub(super) fn authority(url: &Url) -> String {
    let host = shown(url.host_str().unwrap_or_default());
    url.port().map_or_else(|| host.clone(), |port| format!("{host}:{port}"))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// An entry with no port matches only the scheme's default port.
fn is_listed(url: &Url, entries: &[String]) -> bool {
    let Some(host) = url.host_str() else { return false };
    entries.iter().any(|entry| {
        let entry = entry.trim();
        let domain = entry.strip_prefix("*.");
        let listed = Url::parse(&format!("{}://{}", url.scheme(), domain.unwrap_or(endpoint(entry))));
        // An entry with a path matches nothing: it would look like one repository, but allow the whole host.
        listed.is_ok_and(|listed| {
            let name = listed.host_str().unwrap_or_default();
            let has_name = if domain.is_some() { host.ends_with(&format!(".{name}")) } else { host == name };
            has_name && listed.port() == url.port() && listed.path() == "/"
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(registry: &str, allowed: Option<&[&str]>, insecure: &str, url: &str) -> Result<(), Error> {
        let allowed = allowed.map(|hosts| hosts.iter().map(|&host| host.to_owned()).collect());
        Hosts::new(&registry.parse().unwrap(), allowed, insecure).check(&url.parse().unwrap())
    }

    #[test]
    fn a_list_admits_whole_names_and_their_ports() {
        let list = ["A.test", "b.test:5000", "*.cdn.test", "docker.io", "c.test/lab", ""];
        let admits = |host: &str| check("https://a.test", Some(&list), "", &format!("https://{host}/v2/")).is_ok();
        for host in ["a.test", "a.test:443", "b.test:5000", "x.y.cdn.test", "registry-1.docker.io"] {
            assert!(admits(host), "{host}");
        }
        for host in ["a.test:1", "b.test", "xa.test", "a.test.x.test", "a.test@x.test", "xcdn.test", "c.test"] {
            assert!(!admits(host), "{host}");
        }
        assert!(check("https://a.test", Some(&[]), "", "https://a.test").is_err());
    }

    #[test]
    fn plain_http_is_for_loopback_and_the_hosts_named_insecure() {
        for (registry, insecure, url, is_allowed) in [
            ("https://localhost:1", "", "http://127.0.0.1:2", true),
            ("https://[::1]:1", "", "http://[::1]:1", true),
            ("https://a.test", "b.test:1, a.test", "http://a.test", true),
            ("https://a.test", "", "http://a.test", false),
            ("https://a.test", "a.test", "http://a.test:1", false),
            ("https://a.test", "a.test", "http://localhost", false),
            ("https://localhost", "", "http://localhost.a.test", false),
            ("https://localhost", "", "ftp://localhost", false),
        ] {
            assert_eq!(check(registry, None, insecure, url).is_ok(), is_allowed, "{registry} to {url}");
        }
    }
}
