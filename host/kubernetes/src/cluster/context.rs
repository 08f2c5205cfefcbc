//! The client's configuration for one context of a kubeconfig.
//!
//! kube can make one too, but it fails on a `NO_PROXY` that kubectl accepts, and cannot be told to leave that alone.

use std::error::Error;

use http::Uri;
use kube::{
    Config,
    config::{ExecAuthCluster, Kubeconfig},
};
use proxyvars::NoProxy;
use rustls::pki_types::{CertificateDer, pem::PemObject};

pub(super) fn config(file: &Kubeconfig, name: &str) -> Result<Config, Box<dyn Error>> {
    let context = file.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref());
    let context = context.ok_or_else(|| format!("the context `{name}` is empty"))?;
    let cluster = file.clusters.iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| format!("it has no cluster `{}`", context.cluster))?;
    let user = file.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
    // This reads the certificate authority, from its file if need be.
    let loaded = ExecAuthCluster::try_from(cluster)?;

    let server = cluster.server.as_deref().ok_or_else(|| format!("the cluster `{}` has no server", context.cluster))?;
    let mut config = Config::new(server.parse().map_err(|why| format!("its server is no address: {why}"))?);
    config.default_namespace = context.namespace.clone().unwrap_or(config.default_namespace);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    if let Some(bundle) = &loaded.certificate_authority_data {
        let roots: Result<_, _> =
            CertificateDer::pem_slice_iter(bundle).map(|root| root.map(|it| it.to_vec())).collect();
        config.root_cert = Some(roots.map_err(|why| format!("its certificate authority cannot be read: {why}"))?);
    }
    let ambient = if config.cluster_url.scheme_str() == Some("http") { proxyvars::http() } else { proxyvars::https() };
    config.proxy_url = proxy(cluster.proxy_url.clone(), ambient, proxyvars::no_proxy(), &config.cluster_url)?;
    config.auth_info = user.and_then(|it| it.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    Ok(config)
}

/// As in kubectl, the kubeconfig's own proxy is always used, and the environment's never for loopback.
fn proxy(
    own: Option<String>,
    ambient: Option<String>,
    exempt: Option<NoProxy>,
    server: &Uri,
) -> Result<Option<Uri>, String> {
    let lists = [exempt, Some("localhost".into())];
    let is_exempt = lists.iter().flatten().any(|list| list.matches_uri(server));
    let Some(address) = own.filter(|own| !own.is_empty()).or(ambient.filter(|_| !is_exempt)) else { return Ok(None) };
    let scheme = if address.contains("://") { "" } else { "http://" };
    // The address may hold a password, so it is not quoted.
    let unreadable = |why| format!("its `proxy-url`, or else HTTPS_PROXY or HTTP_PROXY, is no address: {why}");
    format!("{scheme}{address}").parse().map(Some).map_err(unreadable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_the_one_that_kubectl_would_use() {
        let chosen = |own: &str, exempt: &str, server: &str| {
            let server = format!("https://{server}:6443").parse().unwrap();
            let proxy = proxy(Some(own.into()), Some("proxy:3128".into()), Some(exempt.into()), &server);
            proxy.unwrap().map(|address| address.to_string())
        };
        for (exempt, server) in [
            ("", "127.0.0.1"),
            ("", "localhost"),
            ("", "[::1]"),
            ("corp.example", "api.corp.example"),
            (",x, ,*.corp.example:6443", "api.corp.example"),
            ("10.0.0.0/8", "10.1.2.3"),
            ("*", "10.1.2.3"),
        ] {
            assert_eq!(chosen("", exempt, server), None, "{server} with {exempt:?}");
        }
        assert_eq!(chosen("", ",corp.example", "notcorp.example").unwrap(), "http://proxy:3128/");
        assert_eq!(chosen("socks5://own:1080", "*", "127.0.0.1").unwrap(), "socks5://own:1080/");
    }
}
