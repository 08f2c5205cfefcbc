//! Simulated registries on loopback, for what a real one cannot be made to do. The end-to-end tests use a real one.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::{Body, to_bytes},
    response::{IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::*;

const MOST: Bytes = Bytes::mebibytes(1);
/// `me:pw`
const BASIC: &str = "Basic bWU6cHc=";

#[derive(Clone, Debug)]
struct Seen {
    uri: String,
    authorization: Option<String>,
    body: String,
}

struct Server {
    host: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    async fn start(answer: impl Fn(&Seen) -> Response + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { host: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
        let log = server.seen.clone();
        let handle = move |request: axum::extract::Request| async move {
            let (head, body) = request.into_parts();
            let authorization = head.headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
            let body = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await.unwrap()).into_owned();
            let seen = Seen { uri: head.uri.to_string(), authorization, body };
            log.lock().unwrap().push(seen.clone());
            answer(&seen)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        server
    }

    fn reference(&self, version: &str) -> Reference {
        format!("oci://{}/lab/s{version}", self.host).parse().unwrap()
    }

    async fn pull(&self, access: &Access) -> Result<Vec<u8>, Error> {
        let (reference, access) = (self.reference(":1"), access.clone());
        tokio::spawn(async move { pull(&reference, &access, MOST).await }).await.unwrap()
    }

    fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    fn login(&self, entry: Value) -> Access {
        Access { credentials: Credentials::DockerConfig(json!({"auths": {&self.host: entry}}).to_string()), ..open() }
    }
}

fn open() -> Access {
    Access { credentials: Credentials::Anonymous, registries: None }
}

fn only(servers: &[&Server]) -> Access {
    Access { registries: Some(servers.iter().map(|server| server.host.clone()).collect()), ..open() }
}

fn component() -> Vec<u8> {
    let text = r#"(component (import "a:b/in" (instance $i)) (component (import "inner" (func)))
        (export "a:b/out" (instance $i)))"#;
    wat::parse_str(text).unwrap()
}

fn manifest() -> Vec<u8> {
    Artifact::describe(&component()).unwrap().manifest
}

fn honest(seen: &Seen) -> Response {
    if seen.uri.contains("/manifests/") { manifest() } else { component() }.into_response()
}

fn challenge(text: &str) -> Response {
    (StatusCode::UNAUTHORIZED, [("www-authenticate", text)]).into_response()
}

fn endless() -> Response {
    Body::from_stream(futures::stream::repeat(Ok::<_, Infallible>(vec![b' '; 65536]))).into_response()
}

/// A registry that wants a token, and the service that gives one for `me:pw` or a refresh token.
async fn with_tokens() -> (Server, Server) {
    let tokens = Server::start(|seen| {
        if seen.authorization.as_deref() == Some(BASIC) {
            r#"{"token": "T"}"#.into_response()
        } else if seen.body.contains("&refresh_token=r%26t") {
            r#"{"access_token": "T"}"#.into_response()
        } else {
            (StatusCode::UNAUTHORIZED, format!("{seen:?}")).into_response()
        }
    })
    .await;
    let bearer = format!(r#"Bearer realm="http://{}/token",service="a,b""#, tokens.host);
    let guarded = move |seen: &Seen| {
        if seen.authorization.as_deref() == Some("Bearer T") { honest(seen) } else { challenge(&bearer) }
    };
    (Server::start(guarded).await, tokens)
}

#[test]
fn the_config_is_the_cncf_one_and_lists_only_the_outer_component() {
    let Artifact { config, manifest } = Artifact::describe(&component()).unwrap();
    let parsed = |bytes| serde_json::from_slice::<Value>(bytes).unwrap();
    let expected = json!({
        "created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip2",
        "layerDigests": [digest(&component())], "component": {"imports": ["a:b/in"], "exports": ["a:b/out"]},
    });
    assert_eq!(parsed(&config), expected);
    assert_eq!(parsed(&manifest)["config"]["digest"], digest(&config));
    assert!(matches!(Artifact::describe(&wat::parse_str("(module)").unwrap()), Err(Error::NotComponent)));
}

#[tokio::test]
async fn a_password_or_an_identity_token_buys_one_token() {
    let (registry, tokens) = with_tokens().await;
    for entry in [json!({"username": "me", "password": "pw"}), json!({"identitytoken": "r&t"})] {
        assert_eq!(registry.pull(&registry.login(entry)).await.unwrap(), component());
    }
    let uris: Vec<_> = tokens.seen().into_iter().map(|seen| seen.uri).collect();
    assert_eq!(uris, ["/token?service=a%2Cb&scope=repository%3Alab%2Fs%3Apull", "/token"]);
}

#[tokio::test]
async fn each_matching_entry_of_a_pull_secret_is_tried() {
    let (registry, tokens) = with_tokens().await;
    let [stale, other, good] = ["/lab", "/other", ""].map(|path| format!("{}{path}", registry.host));
    let entry = |password| json!({"username": "me", "password": password});
    let secret = json!({"auths": {stale: entry("old"), other: entry("secret"), good: entry("pw")}});
    let access = Access { credentials: Credentials::DockerConfig(secret.to_string()), ..open() };
    assert_eq!(registry.pull(&access).await.unwrap(), component());
    let sent: Vec<_> = tokens.seen().into_iter().filter_map(|seen| seen.authorization).collect();
    assert_eq!(sent, ["Basic bWU6b2xk", BASIC]);
}

#[tokio::test]
async fn a_refusal_by_the_token_service_is_not_quoted() {
    let (registry, _tokens) = with_tokens().await;
    let error = registry.pull(&registry.login(json!({"identitytoken": "hunter2"}))).await.unwrap_err();
    assert!(matches!(error, Error::WrongCredentials { .. }), "{error}");
    assert!(!format!("{error} {error:?}").contains("hunter2"));
    assert!(matches!(registry.pull(&open()).await, Err(Error::NoCredentials { .. })));
}

#[tokio::test]
async fn neither_a_reference_nor_a_realm_leads_off_the_list() {
    let (registry, tokens) = with_tokens().await;
    let refused =
        |result, server: &Server| matches!(result, Err(Error::HostNotAllowed { host }) if host == server.host);
    assert!(refused(registry.pull(&only(&[&tokens])).await, &registry));
    assert!(registry.seen().is_empty());
    assert!(refused(registry.pull(&only(&[&registry])).await, &tokens));
    assert!(tokens.seen().is_empty());
}

#[tokio::test]
async fn a_redirect_is_followed_only_to_a_listed_host_and_without_credentials() {
    let store = Server::start(honest).await;
    let blob = format!("http://{}/blob", store.host);
    let registry = Server::start(move |seen| match seen.authorization {
        None => challenge("Basic realm=r"),
        Some(_) if seen.uri.contains("/blobs/") => Redirect::temporary(&blob).into_response(),
        Some(_) => honest(seen),
    })
    .await;
    let credentials = registry.login(json!({"auth": "bWU6cHc="})).credentials;
    let refused = registry.pull(&Access { credentials: credentials.clone(), ..only(&[&registry]) }).await;
    assert!(matches!(refused, Err(Error::HostNotAllowed { .. })) && store.seen().is_empty());
    assert_eq!(registry.pull(&Access { credentials, ..only(&[&registry, &store]) }).await.unwrap(), component());
    assert_eq!(store.seen()[0].authorization, None);
}

#[tokio::test]
async fn a_layer_s_urls_are_never_used() {
    let elsewhere = Server::start(honest).await;
    let mut foreign: Value = serde_json::from_slice(&manifest()).unwrap();
    foreign["layers"][0]["urls"] = json!([format!("http://{}/blob", elsewhere.host)]);
    let registry = Server::start(move |seen| match seen.uri.contains("/manifests/") {
        true => foreign.to_string().into_response(),
        false => StatusCode::NOT_FOUND.into_response(),
    })
    .await;
    assert!(matches!(registry.pull(&open()).await, Err(Error::Refused { .. })));
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_layer_that_is_too_large_is_not_asked_for() {
    let registry = Server::start(honest).await;
    let size = component().len() as u64;
    let refused = pull(&registry.reference(":1"), &open(), Bytes(size - 1)).await;
    assert!(matches!(refused, Err(Error::TooLarge { .. })) && registry.seen().len() == 1);
    assert_eq!(pull(&registry.reference(":1"), &open(), Bytes(size)).await.unwrap(), component());
}

#[tokio::test]
async fn an_endless_or_altered_answer_is_refused() {
    type Answer = fn(&Seen) -> Response;
    fn blob(seen: &Seen, blob: Response) -> Response {
        if seen.uri.contains("/blobs/") { blob } else { honest(seen) }
    }
    let cases: [(Answer, &str); 6] = [
        (|_| endless(), "manifest is larger than"),
        (|seen| blob(seen, endless()), "the component that the registry sent does not match"),
        (|seen| blob(seen, vec![0; component().len()].into_response()), "the component that the registry sent"),
        (|_| (StatusCode::BAD_GATEWAY, endless()).into_response(), "answered 502"),
        (|_| Redirect::temporary("/again").into_response(), "redirects more than 5 times"),
        (|_| "<html>".into_response(), "does not answer as an OCI registry"),
    ];
    for (answer, words) in cases {
        let error = Server::start(answer).await.pull(&open()).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_pin_is_checked_here_and_not_left_to_the_registry() {
    let registry = Server::start(honest).await;
    let pinned = |bytes: &[u8]| registry.reference(&format!("@{}", digest(bytes)));
    assert_eq!(pull(&pinned(&manifest()), &open(), MOST).await.unwrap(), component());
    assert!(matches!(pull(&pinned(b"other"), &open(), MOST).await, Err(Error::Altered { what: "manifest", .. })));
}

#[tokio::test]
async fn a_registry_s_words_cannot_drive_the_terminal() {
    let words = r#"{"errors": [{"message": "slow\u001b[2J down"}]}"#;
    let registry = Server::start(move |_| (StatusCode::TOO_MANY_REQUESTS, words).into_response()).await;
    let error = registry.pull(&open()).await.unwrap_err().to_string();
    assert!(error.contains("429") && error.contains("slow") && !error.contains('\u{1b}'), "{error}");
}
