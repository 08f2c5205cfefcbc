//! Serves metrics over HTTP.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use retrial_engine::metrics::Metrics;

use super::words;

/// Serves a run's metrics.
pub(super) fn serve(address: &str) -> anyhow::Result<Arc<Metrics>> {
    let metrics = Arc::new(Metrics::of_run());
    let address = listen("--metrics-addr", address, routes(metrics.clone()))?;
    words::say(&format!("Metrics are at http://{address}/metrics"));
    Ok(metrics)
}

pub(super) fn routes(metrics: Arc<Metrics>) -> Router {
    let scrape = get(move || async move { ([(CONTENT_TYPE, Metrics::CONTENT_TYPE)], metrics.encode()) });
    Router::new().route("/metrics", scrape)
}

/// Listens at `address` for as long as the process lives. `:9090` means every interface.
pub(super) fn listen(flag: &str, address: &str, routes: Router) -> anyhow::Result<SocketAddr> {
    let bind = || {
        let listener = match address.strip_prefix(':') {
            Some(port) => on_every_interface(port),
            None => std::net::TcpListener::bind(address),
        }?;
        listener.set_nonblocking(true)?;
        tokio::net::TcpListener::from_std(listener)
    };
    let listener =
        bind().with_context(|| format!("{flag} {address} cannot be used; give a free one, such as 127.0.0.1:9090"))?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(address)
}

/// A pod in an IPv6 cluster is probed at an IPv6 address. That socket takes IPv4 as well.
fn on_every_interface(port: &str) -> std::io::Result<std::net::TcpListener> {
    let bind = |host| std::net::TcpListener::bind(format!("{host}:{port}"));
    if std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| host.contains(':')) {
        bind("[::]")
    } else {
        bind("0.0.0.0")
    }
}
