//! Picks the entries of a pull Secret for a repository, as the kubelet does for an image. Pure.

use glob::Pattern;
use serde_json::{Map, Value};

use super::{Reference, hosts::endpoint};

/// The entries that match, the most specific first.
pub(super) fn entries_for<'a>(auths: &'a Map<String, Value>, reference: &Reference) -> Vec<&'a Value> {
    let entries = auths.iter().map(|(key, entry)| (host_and_path(key), entry));
    let is_match = |(host, path): (&str, &str)| {
        host_matches(&host.to_lowercase(), reference.registry()) && reference.repository().starts_with(path)
    };
    let mut matched: Vec<_> = entries.filter(|(key, _)| is_match(*key)).collect();
    // In reverse order a longer path comes before its prefix, and a letter before `*`.
    matched.sort_by_key(|(key, _)| std::cmp::Reverse(*key));
    matched.into_iter().map(|(_, entry)| entry).collect()
}

/// A key may be the address of the registry's API, as in `https://index.docker.io/v1/`.
fn host_and_path(key: &str) -> (&str, &str) {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    (host, ["v1/", "v2/"].iter().find_map(|api| path.strip_prefix(api)).unwrap_or(path))
}

/// A wildcard stays within one label of the name, and never stands for the port.
fn host_matches(pattern: &str, registry: &str) -> bool {
    fn labels_and_port(host: &str) -> (Vec<&str>, &str) {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, ""));
        (name.split('.').collect(), port)
    }
    let ((patterns, wanted_port), (labels, port)) = (labels_and_port(pattern), labels_and_port(registry));
    let fits = |(pattern, label): (&&str, &&str)| Pattern::new(pattern).is_ok_and(|glob| glob.matches(label));
    endpoint(pattern) == endpoint(registry)
        || (wanted_port == port && patterns.len() == labels.len() && patterns.iter().zip(&labels).all(fits))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(keys: &[&str], repository: &str) -> Vec<String> {
        let auths = keys.iter().map(|&key| (key.to_owned(), key.into())).collect();
        let entries = entries_for(&auths, &format!("oci://{repository}:1").parse().unwrap());
        entries.into_iter().map(|entry| entry.as_str().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_key_may_have_a_path_or_wildcards() {
        for (key, repository, is_match) in [
            ("ghcr.test/lab", "ghcr.test/lab/triage", true),
            ("ghcr.test/lab", "ghcr.test/other/triage", false),
            ("https://ghcr.test/v2/lab", "ghcr.test/lab/triage", true),
            ("*.cr.test", "lab.cr.test/triage", true),
            ("*.cr.test", "a.lab.cr.test/triage", false),
            ("*.cr.test", "cr.test/triage", false),
            ("app*.cr.*", "app1.cr.test/triage", true),
            ("cr.test:5000", "cr.test/triage", false),
            ("cr.*", "cr.test:5000/triage", false),
            ("[::1]:5000", "[::1]:5000/triage", true),
        ] {
            assert_eq!(!matched(&[key], repository).is_empty(), is_match, "{key} for {repository}");
        }
    }

    #[test]
    fn the_most_specific_key_comes_first() {
        let keys = ["*.test", "https://cr.test/b", "cr.test", "https://cr.test/a"];
        assert_eq!(matched(&keys, "cr.test/a/triage"), ["https://cr.test/a", "cr.test", "*.test"]);
    }
}
