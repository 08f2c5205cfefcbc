//! Passes one request on, or does to it what the rule says.

use std::{
    future::pending,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, Request, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use futures::stream;
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::{Exchange, Fault, Kind, RETRY_AFTER, Shared};

const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

impl Shared {
    /// Records an exchange, and gives its number and its fate.
    fn admit(&self, kind: Kind, pod: Option<String>) -> (usize, Option<Fault>) {
        let fault = self.rule.lock().unwrap()(kind);
        let mut exchanges = self.exchanges.lock().unwrap();
        exchanges.push(Exchange { kind, at: Instant::now(), pod, fault, status: None });
        (exchanges.len() - 1, fault)
    }
}

pub(super) async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let kind = Kind::of(&method, &uri);
    let sent: Value = serde_json::from_slice(&body).unwrap_or_default();
    let (number, fault) = shared.admit(kind, sent["metadata"]["name"].as_str().map(str::to_owned));
    match fault {
        Some(Fault::Throttled) => {
            return ([(header::RETRY_AFTER, RETRY_AFTER.as_secs().to_string())], refusal(429)).into_response();
        }
        Some(Fault::Status(code)) => return refusal(code),
        Some(Fault::Cut) => return cut(),
        Some(Fault::Swallowed) => return (StatusCode::CREATED, JSON, body).into_response(),
        Some(Fault::Held) => return pending().await,
        Some(Fault::Expired) => unreachable!("only a watch's event can expire"),
        Some(Fault::LostReply | Fault::HeldReply) | None => {}
    }

    let passed = headers.iter().filter(|(name, _)| [header::CONTENT_TYPE, header::ACCEPT].contains(name));
    let request =
        passed.fold(Request::builder().method(method).uri(uri), |request, (name, value)| request.header(name, value));
    // In a task of its own, so that a request which has left goes on when its sender is killed.
    let forward = tokio::spawn({
        let shared = shared.clone();
        async move {
            let reply = shared.upstream.send(request.body(body.into()).unwrap()).await.ok()?;
            shared.exchanges.lock().unwrap()[number].status = Some(reply.status().as_u16());
            Some(reply)
        }
    });
    match (forward.await.ok().flatten(), fault) {
        (None, _) | (_, Some(Fault::LostReply)) => cut(),
        (_, Some(Fault::HeldReply)) => pending().await,
        (Some(reply), _) if kind == Kind::Watch && reply.status().is_success() => {
            (JSON, events(shared, Body::new(reply.into_body()))).into_response()
        }
        (Some(reply), _) => reply.map(Body::new),
    }
}

/// A watch's reply, in which each event is an exchange.
fn events(shared: Arc<Shared>, upstream: Body) -> Body {
    Body::from_stream(stream::unfold(Some((shared, upstream, Vec::new())), |state| async {
        let (shared, mut upstream, mut unread) = state?;
        let end = loop {
            match unread.iter().position(|byte| *byte == b'\n') {
                Some(end) => break end,
                None => unread.extend(upstream.frame().await?.ok()?.into_data().ok()?),
            }
        };
        let line: Vec<_> = unread.drain(..=end).collect();
        Some(match shared.admit(Kind::WatchEvent, None).1 {
            None => (Ok(line), Some((shared, upstream, unread))),
            Some(Fault::Cut) => (Err(io::Error::other("cut")), None),
            Some(Fault::Expired) => {
                tokio::time::sleep(Duration::from_secs(1)).await;
                (Ok(format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into_bytes()), None)
            }
            Some(fault) => unreachable!("{fault:?} cannot befall a watch's event"),
        })
    }))
}

fn status(code: u16) -> Value {
    let reason = match code {
        410 => "Expired",
        429 => "TooManyRequests",
        _ => "InternalError",
    };
    let message = format!("the test's proxy says {code}");
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message})
}

fn refusal(code: u16) -> Response {
    (StatusCode::from_u16(code).unwrap(), JSON, status(code).to_string()).into_response()
}

/// A body that fails at once makes the server drop the connection before it has written anything.
fn cut() -> Response {
    Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other("cut"))])).into_response()
}
