//! HTTP that checks each host and bounds each answer.
//!
//! General OCI clients follow any redirect or token realm, and read answers of any size.

use std::{env, error::Error as StdError, io, iter, time::Duration};

use reqwest::{
    Client, Method, Response, StatusCode, Url,
    header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
    redirect,
};
use retrial_core::units::Bytes;
use serde_json::Value;

use super::{
    Error,
    error::{INSECURE, shown},
    hosts::{self, Hosts, authority},
};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// The longest wait for a response or its next chunk. An upload may take until the deadline.
const SILENCE: Duration = Duration::from_secs(30);
const REDIRECTS: usize = 5;
/// The most that is read of a token response or an error body.
const JSON_SIZE: Bytes = Bytes::mebibytes(1);

/// The value of the `Authorization` header.
#[derive(Clone)]
pub(super) enum Authorization {
    Password { user: String, password: String },
    Token(String),
}

pub(super) struct Request<'a> {
    method: Method,
    pub(super) url: Url,
    accept: &'static str,
    body: Option<(&'static str, &'a [u8])>,
}

impl<'a> Request<'a> {
    pub(super) fn new(method: Method, url: Url) -> Self {
        Self { method, url, accept: "*/*", body: None }
    }

    pub(super) fn accepting(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub(super) fn with_body(self, kind: &'static str, body: &'a [u8]) -> Self {
        Self { body: Some((kind, body)), ..self }
    }
}

pub(super) struct Transport {
    client: Client,
    pub(super) hosts: Hosts,
}

impl Transport {
    pub(super) async fn new(registry: &Url, allowed: Option<Vec<String>>) -> Result<Self, Error> {
        let hosts = Hosts::new(registry, allowed, &env::var(INSECURE).unwrap_or_default());
        let is_direct = hosts::is_loopback(registry);
        // Building a client reads the system's certificates from disk.
        let built = tokio::task::spawn_blocking(move || client(is_direct)).await;
        let client = built.map_err(|error| failed(registry, &error))?.map_err(|error| failed(registry, &error))?;
        Ok(Self { client, hosts })
    }

    /// Follows redirects to the hosts that are allowed. Only the request's own origin sees the authorization.
    pub(super) async fn send(
        &self,
        request: &Request<'_>,
        authorization: Option<&Authorization>,
    ) -> Result<Response, Error> {
        let mut url = request.url.clone();
        for _ in 0..=REDIRECTS {
            let response =
                self.send_to(&url, request, authorization.filter(|_| url.origin() == request.url.origin())).await?;
            if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(response);
            }
            url = location(&response)?;
            // The body of a POST may hold a refresh token, which no other origin may see.
            if request.method == Method::POST && url.origin() != request.url.origin() {
                return Err(Error::Protocol(format!("it sends a POST on to `{}`", authority(&url))));
            }
        }
        Err(Error::Protocol(format!("it redirects more than {REDIRECTS} times")))
    }

    async fn send_to(
        &self,
        url: &Url,
        request: &Request<'_>,
        authorization: Option<&Authorization>,
    ) -> Result<Response, Error> {
        self.hosts.check(url)?;
        let mut builder = self.client.request(request.method.clone(), url.clone()).header(ACCEPT, request.accept);
        if let Some((kind, body)) = request.body {
            builder = builder.header(CONTENT_TYPE, kind).header(CONTENT_LENGTH, body.len()).body(body.to_vec());
        }
        builder = match authorization {
            Some(Authorization::Password { user, password }) => builder.basic_auth(user, Some(password)),
            Some(Authorization::Token(token)) => builder.bearer_auth(token),
            None => builder,
        };
        let timeout = if request.method == Method::PUT { super::DEADLINE } else { SILENCE };
        within(timeout, url, builder.send()).await
    }
}

fn client(is_direct: bool) -> reqwest::Result<Client> {
    // This fails only if the process has chosen a provider already, which serves as well.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube uses it, and two providers clash")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("retrial/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME);
        if is_direct { builder.no_proxy() } else { builder }
    };
    // A machine with no root certificates trusts nobody, but can still use plain HTTP.
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
}

/// The whole body, or none if it passes `most`, whatever length was announced.
pub(super) async fn read_body(mut response: Response, most: Bytes) -> Result<Option<Vec<u8>>, Error> {
    let (url, mut body) = (response.url().clone(), Vec::new());
    while let Some(chunk) = within(SILENCE, &url, response.chunk()).await? {
        if (body.len() + chunk.len()) as u64 > most.0 {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// A short body as JSON, or null if it is none.
pub(super) async fn read_json(response: Response) -> Result<Value, Error> {
    let body = read_body(response, JSON_SIZE).await?.unwrap_or_default();
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}

/// Turns any status but a success into an error, with the registry's own reason.
pub(super) async fn successful(response: Response) -> Result<Response, Error> {
    let (status, host) = (response.status(), authority(response.url()));
    if status.is_success() {
        return Ok(response);
    }
    let answer = match read_json(response).await.unwrap_or_default()["errors"][0]["message"].as_str() {
        Some(reason) => format!("{status} ({})", shown(reason)),
        None => status.to_string(),
    };
    Err(Error::Refused { host, answer })
}

pub(super) fn is_denial(response: &Response) -> bool {
    matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

pub(super) fn location(response: &Response) -> Result<Url, Error> {
    let place = response.headers().get(LOCATION).and_then(|place| response.url().join(place.to_str().ok()?).ok());
    place.ok_or_else(|| Error::Protocol(format!("it answered {} with no Location", response.status())))
}

async fn within<T>(time: Duration, url: &Url, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Error> {
    match tokio::time::timeout(time, step).await {
        Ok(result) => result.map_err(|error| failed(url, &error.without_url())),
        Err(_) => Err(Error::Unreachable { host: authority(url), cause: format!("silent for {} s", time.as_secs()) }),
    }
}

fn failed(url: &Url, error: &(dyn StdError + 'static)) -> Error {
    // The source of an `io::Error` skips the error that it wraps.
    let causes = iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => error.source(),
    });
    let root = causes.last().unwrap_or(error);
    let (host, cause) = (authority(url), shown(&root.to_string()));
    match root.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(_)) => Error::Certificate { host, cause },
        Some(rustls::Error::InvalidMessage(_)) => Error::NoTls { host },
        _ => Error::Unreachable { host, cause },
    }
}
