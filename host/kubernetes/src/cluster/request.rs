//! Single requests, each with a time-out, and the pauses between tries.

use std::{sync::PoisonError, time::Duration};

use futures::FutureExt;
use http::{Method, Request, header};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::ListMeta};
use kube::client::Body;
use retrial_core::units::duration;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{Cluster, config};
use crate::request_error::{Rejection, RequestError};

const READ_TIME: Duration = Duration::from_secs(15);
/// The server gives up on a write after 34 s. We wait longer, so that a create cannot land after we have given up.
const WRITE_TIME: Duration = Duration::from_secs(35);
const WHOLE: &str = "application/json";
/// Protobuf would cost the server less still, but it would then send its errors in protobuf too.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const PAGE: usize = 500;
const LONGEST_ERROR: usize = 1 << 20;
/// Requests that are refused together share one renewal of the credentials.
const RENEWAL_GAP: Duration = Duration::from_secs(5);

impl Cluster {
    /// The path of something in the namespace.
    pub fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/{rest}", self.namespace())
    }

    /// The path of the pod of this name.
    pub fn pod_path(&self, name: &str) -> String {
        self.path(&format!("pods/{name}"))
    }

    /// Reads the object or list at a path.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, RequestError> {
        self.exchange(READ_TIME, Method::GET, path, None, WHOLE).await
    }

    /// Reads the list at a path a page at a time, so that a long one takes little memory. The path may have a query.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, mut each: impl FnMut(T)) -> Result<(), RequestError> {
        #[derive(serde::Deserialize)]
        struct Page<T> {
            metadata: ListMeta,
            items: Option<Vec<T>>,
        }
        let first = format!("{path}{}limit={PAGE}", if path.contains('?') { '&' } else { '?' });
        let mut next = first.clone();
        loop {
            let page: Page<T> = Retries::briefly(|| self.get(&next)).await?;
            page.items.into_iter().flatten().for_each(&mut each);
            // The token is URL-safe base64.
            let Some(token) = page.metadata.continue_.filter(|token| !token.is_empty()) else { return Ok(()) };
            next = format!("{first}&continue={token}");
        }
    }

    /// Creates an object, and returns it as the server has it.
    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, RequestError> {
        self.post_as(path, body).await
    }

    pub(crate) async fn post_as<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T, RequestError> {
        self.exchange(WRITE_TIME, Method::POST, path, Some(body), WHOLE).await
    }

    /// Sends a merge patch. For pods it is a strategic one, which can take a single finalizer out of a list.
    pub async fn patch<T: DeserializeOwned>(&self, path: &str, patch: &Value) -> Result<T, RequestError> {
        self.exchange(WRITE_TIME, Method::PATCH, path, Some(patch), WHOLE).await
    }

    /// The same, for a caller that does not need the patched object.
    pub async fn patch_unread(&self, path: &str, patch: &Value) -> Result<(), RequestError> {
        self.exchange::<IgnoredAny>(WRITE_TIME, Method::PATCH, path, Some(patch), METADATA).await.map(drop)
    }

    /// Deletes the object at a path.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value, RequestError> {
        self.exchange(READ_TIME, Method::DELETE, path, Some(options), WHOLE).await
    }

    /// The pod of this name, if there is one.
    pub async fn find_pod(&self, name: &str) -> Result<Option<Pod>, RequestError> {
        match self.get(&self.pod_path(name)).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        limit: Duration,
        method: Method,
        path: &str,
        body: Option<&Value>,
        accept: &str,
    ) -> Result<T, RequestError> {
        let fetch = || async { Ok(self.send(method.clone(), path, body, accept).await?.collect_bytes().await?) };
        let reply = self.in_turn(limit, fetch).await?;
        serde_json::from_slice(&reply)
            .map_err(|why| RequestError::NoReply(format!("the reply is not Kubernetes' ({why})")))
    }

    /// Gets the body of a good reply, unread.
    pub(super) async fn open(&self, limit: Duration, path: &str) -> Result<Body, RequestError> {
        self.in_turn(limit, || self.send(Method::GET, path, None, WHOLE)).await
    }

    /// Makes a request at the client's pace, and once more if the credentials have expired.
    ///
    /// The wait for a turn is outside the time limit, or a long queue would be taken for a server that does not answer.
    async fn in_turn<T, F>(&self, limit: Duration, request: impl Fn() -> F) -> Result<T, RequestError>
    where
        F: Future<Output = Result<T, RequestError>>,
    {
        self.pace.wait().await;
        match within(limit, request()).await {
            Err(error) if error.code() == Some(401) => {
                self.pace.wait().await;
                within(limit, self.renew_credentials().then(|()| request())).await
            }
            reply => reply,
        }
    }

    // Not by `Client::request`, which drops the headers of an error and with them `Retry-After`.
    async fn send(&self, method: Method, path: &str, body: Option<&Value>, accept: &str) -> Result<Body, RequestError> {
        let kind = match method {
            Method::PATCH if path.starts_with("/api/") => "application/strategic-merge-patch+json",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, kind)
            .header(header::ACCEPT, accept)
            .header(header::USER_AGENT, concat!("retrial/", env!("CARGO_PKG_VERSION")))
            .body(body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into()))
            .map_err(kube::Error::HttpError)?;
        let (head, body) = self.client().send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        // The body is needed: a 403 alone does not tell a full quota from a forbidden pod.
        let words =
            Limited::new(body, LONGEST_ERROR).collect().await.map_err(|why| RequestError::NoReply(why.to_string()))?;
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        Err(RequestError::Rejected(Rejection::read(
            head.status.as_u16(),
            retry_after,
            &words.to_bytes(),
            Timestamp::now(),
        )))
    }

    /// Reads the kubeconfig again and reruns its credential plugin. If that fails, the next 401 tells.
    pub async fn renew_credentials(&self) {
        let mut renewed = self.connection.renewed.lock().await;
        if renewed.is_some_and(|last| last.elapsed() < RENEWAL_GAP) {
            return;
        }
        match config::find(&self.connection.options).await {
            Ok(found) if found.server == self.server() => {
                *self.connection.client.write().unwrap_or_else(PoisonError::into_inner) = found.client;
            }
            Ok(found) => tracing::debug!("the kubeconfig now points at another cluster, {}", found.server),
            Err(why) => tracing::debug!("cannot renew the credentials: {why}"),
        }
        *renewed = Some(Instant::now());
    }
}

/// Gives up on a request that takes longer than `limit`.
pub async fn within<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, RequestError>>,
) -> Result<T, RequestError> {
    let silence = |_| RequestError::NoReply(format!("nothing came within {}", duration::show(limit)));
    timeout(limit, request).await.map_err(silence)?
}

/// Counts the failed tries of one request, and spaces them out.
#[derive(Debug, Default)]
pub struct Retries {
    count: u32,
    first: Option<Instant>,
}

impl Retries {
    /// Tries a request a few times, for a user who is waiting for the answer.
    pub async fn briefly<T, F>(mut request: impl FnMut() -> F) -> Result<T, RequestError>
    where
        F: Future<Output = Result<T, RequestError>>,
    {
        const PATIENCE: Duration = Duration::from_secs(20);
        let (mut retries, start) = (Self::default(), Instant::now());
        loop {
            let error = match request().await {
                Err(error) if error.is_transient() => error,
                result => return result,
            };
            let tries =
                if matches!(error, RequestError::Unreachable(_) | RequestError::NoCredentials(_)) { 2 } else { 7 };
            let pause = retries.after(&error);
            if retries.count >= tries || start.elapsed() + pause > PATIENCE {
                return Err(error);
            }
            sleep(pause).await;
        }
    }

    /// Notes a failed try, and says how long to pause.
    pub fn after(&mut self, error: &RequestError) -> Duration {
        let pause = duration::doubled(Duration::from_millis(100), self.count, Duration::from_secs(10));
        self.count = self.count.saturating_add(1);
        self.first.get_or_insert_with(Instant::now);
        pause.mul_f64(0.5 + fastrand::f64() / 2.0).max(error.retry_after().unwrap_or_default())
    }

    /// How many tries have failed.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The time since the first failed try.
    pub(crate) fn failing_for(&self) -> Duration {
        self.first.map(|first| first.elapsed()).unwrap_or_default()
    }
}
