//! A paced client, on simulated time and against a simulated server: a real one fails too seldom, and is not exact.

use std::{convert::Infallible, sync::Mutex, time::Duration};

use futures::future::{join, join_all};
use http::{Request, Response};
use kube::client::Body;
use serde_json::json;
use tokio::time::Instant;

use super::*;

/// The milliseconds from the start to each request.
type Arrivals = Arc<Mutex<Vec<u128>>>;

/// A client held to `rate`, whose server gives the status and body that `answer` has for a request's URI.
fn paced(rate: u32, answer: fn(&str) -> (u16, String)) -> (Cluster, Arrivals) {
    let (arrivals, start) = (Arrivals::default(), Instant::now());
    let noted = arrivals.clone();
    let server = tower::service_fn(move |request: Request<Body>| {
        noted.lock().unwrap().push(start.elapsed().as_millis());
        let (status, text) = answer(&request.uri().to_string());
        let reply = Response::builder().status(status).body(Body::from(text.into_bytes())).unwrap();
        async { Ok::<_, Infallible>(reply) }
    });
    // So that renewing the credentials cannot find the user's own cluster.
    let options = Options { kubeconfig: Some("no-such-kubeconfig".into()), ..Options::default() };
    let cluster = Cluster::new(options, "simulated".into(), Client::new(server, "lab"), "lab");
    (cluster.paced(NonZero::new(rate)), arrivals)
}

/// Puts so many requests in line.
async fn crowd(cluster: &Cluster, requests: usize) {
    join_all((0..requests).map(|_| cluster.client_in_turn())).await;
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_request_in_every_namespace_takes_a_turn() {
    let (cluster, arrivals) = paced(1, |_| (200, "{}".into()));
    let (other, body) = (cluster.in_namespace("other"), json!({}));
    cluster.post("/pods", &body).await.unwrap();
    other.find_pod("a").await.unwrap();
    cluster.patch::<Value>("/pods/a", &body).await.unwrap();
    other.log_tail("a", "main").await.unwrap();
    cluster.delete("/pods/a", &body).await.unwrap();
    assert_eq!(*arrivals.lock().unwrap(), [0, 500, 1500, 2500, 3500]);
}

#[tokio::test(start_paused = true)]
async fn the_try_with_renewed_credentials_takes_a_turn() {
    let (cluster, arrivals) = paced(1, |_| (401, String::new()));
    assert_eq!(cluster.get::<Value>("/pods/a").await.unwrap_err().code(), Some(401));
    assert_eq!(*arrivals.lock().unwrap(), [0, 500]);
}

#[tokio::test(start_paused = true)]
async fn a_log_that_cannot_be_read_is_tried_again_only_in_turn() {
    let (cluster, arrivals) = paced(1, |_| (500, String::new()));
    assert_eq!(cluster.log_tail("a", "main").await, None);
    assert_eq!(*arrivals.lock().unwrap(), [0, 500, 1500]);
}

#[tokio::test(start_paused = true)]
async fn a_long_line_is_no_time_out() {
    let (cluster, arrivals) = paced(1, |_| (200, "{}".into()));
    let ((), reply) = join(crowd(&cluster, 20), cluster.get::<Value>("/pods/a")).await;
    assert_eq!(reply.unwrap(), json!({}));
    assert_eq!(*arrivals.lock().unwrap(), [19_500]);
}

#[tokio::test(start_paused = true)]
async fn a_long_line_costs_no_part_of_a_log() {
    let (cluster, arrivals) = paced(1, |uri| (200, "x\n".repeat(if uri.ends_with("=500") { 500 } else { 900 })));
    let rivals = async {
        let later = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            crowd(&cluster, 20).await;
        };
        join(crowd(&cluster, 20), later).await
    };
    let (_, tail) = join(rivals, cluster.log_tail("a", "main")).await;
    assert_eq!(tail.unwrap().lines().count(), 900);
    assert_eq!(*arrivals.lock().unwrap(), [19_500, 40_500]);
}
