//! Pulls and pushes components in the CNCF Wasm layout. Knows nothing of what a component does.
//!
//! A registry is not trusted: every answer is bounded and checked, and so is every host that it points to.

mod credentials;
mod error;
#[cfg(test)]
mod fuzz;
mod hosts;
mod layout;
mod pull_secret;
mod reference;
mod session;
#[cfg(test)]
mod tests;
mod transport;

use std::time::Duration;

pub use credentials::Credentials;
pub use error::Error;
pub use reference::{Reference, ReferenceError};
use reqwest::{Method, StatusCode};
use retrial_core::units::Bytes;

use self::{
    layout::{Artifact, Layer},
    session::Session,
    transport::{Request, read_body},
};
use crate::load::digest;

/// For a whole pull or push, so that a registry cannot hold us for ever by sending a byte now and then.
const DEADLINE: Duration = Duration::from_secs(600);
/// What the distribution specification asks clients to accept.
const MANIFEST_SIZE: Bytes = Bytes::mebibytes(4);

/// The credentials for a pull or push, and the hosts that it may contact.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Access {
    /// Where to find a password, if the registry asks for one.
    pub credentials: Credentials,
    /// If set, the only hosts that may be contacted, as `host`, `host:port` or `*.domain`. It applies to token
    /// services and redirects too, so list those that a registry uses.
    pub registries: Option<Vec<String>>,
}

/// Fetches a component of at most `most` bytes, and checks it against its digest.
pub async fn pull(reference: &Reference, access: &Access, most: Bytes) -> Result<Vec<u8>, Error> {
    within_deadline(async {
        let mut session = Session::open(reference, access, "pull").await?;
        let layer = find_layer(&mut session, reference).await?;
        if layer.size > most {
            return Err(Error::TooLarge { size: layer.size, most });
        }
        let response = session.expect(Request::new(Method::GET, session.url("blobs", &layer.digest))).await?;
        let component = read_body(response, layer.size).await?;
        let is_whole = |bytes: &Vec<u8>| bytes.len() as u64 == layer.size.0 && digest(bytes) == layer.digest;
        component.filter(is_whole).ok_or(Error::Altered { what: "component", digest: layer.digest })
    })
    .await
}

/// Publishes a component under the reference's tag, and gives that reference pinned to the manifest's digest.
pub async fn push(reference: &Reference, access: &Access, component: &[u8]) -> Result<Reference, Error> {
    if reference.is_pinned() {
        return Err(Error::PushToDigest);
    }
    let Artifact { config, manifest } = Artifact::describe(component)?;
    within_deadline(async {
        let mut session = Session::open(reference, access, "pull,push").await?;
        upload(&mut session, component).await?;
        upload(&mut session, &config).await?;
        let put = Request::new(Method::PUT, session.url("manifests", reference.tag()));
        session.expect(put.with_body(layout::MANIFEST, &manifest)).await?;
        Ok(reference.pinned_to(digest(&manifest)))
    })
    .await
}

async fn within_deadline<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(DEADLINE, work).await.unwrap_or(Err(Error::TooSlow(DEADLINE)))
}

async fn find_layer(session: &mut Session, reference: &Reference) -> Result<Layer, Error> {
    let Some(pin) = reference.pin() else {
        return Layer::of(&fetch_manifest(session, reference.tag()).await?);
    };
    match fetch_manifest(session, pin).await {
        Ok(manifest) if digest(&manifest) == pin => Layer::of(&manifest),
        Ok(_) => Err(Error::Altered { what: "manifest", digest: pin.to_owned() }),
        // Asked for a component as if it were a manifest, some registries answer 404 and others 500.
        Err(error @ (Error::NoSuchTag { .. } | Error::Refused { .. })) => {
            Err(match (pinned_component(session, reference, pin).await, error) {
                (Some(mistake), _) => mistake,
                (None, Error::NoSuchTag { .. }) => Error::NoSuchDigest,
                (None, error) => error,
            })
        }
        Err(error) => Err(error),
    }
}

/// Detects a common mistake: a pin with the component's digest, which decisions record, and not the manifest's.
async fn pinned_component(session: &mut Session, reference: &Reference, pin: &str) -> Option<Error> {
    if let Ok(manifest) = fetch_manifest(session, reference.tag()).await
        && Layer::of(&manifest).is_ok_and(|layer| layer.digest == pin)
    {
        return Some(Error::PinnedComponent { manifest: Some(digest(&manifest)) });
    }
    has_blob(session, pin).await.ok()?.then_some(Error::PinnedComponent { manifest: None })
}

async fn fetch_manifest(session: &mut Session, version: &str) -> Result<Vec<u8>, Error> {
    let get = Request::new(Method::GET, session.url("manifests", version)).accepting(layout::ANY_MANIFEST);
    let response = session.send(get).await?;
    if response.status() == StatusCode::NOT_FOUND {
        return Err(Error::NoSuchTag { tag: version.to_owned() });
    }
    let manifest = read_body(transport::successful(response).await?, MANIFEST_SIZE).await?;
    manifest.ok_or_else(|| Error::Protocol(format!("its manifest is larger than {MANIFEST_SIZE}")))
}

async fn has_blob(session: &mut Session, digest: &str) -> Result<bool, Error> {
    Ok(session.send(Request::new(Method::HEAD, session.url("blobs", digest))).await?.status().is_success())
}

async fn upload(session: &mut Session, blob: &[u8]) -> Result<(), Error> {
    let digest = digest(blob);
    if has_blob(session, &digest).await? {
        return Ok(());
    }
    let start = Request::new(Method::POST, session.url("blobs", "uploads/"));
    let started = session.expect(start.with_body(layout::BLOB, &[])).await?;
    let mut place = transport::location(&started)?;
    place.query_pairs_mut().append_pair("digest", &digest);
    session.expect(Request::new(Method::PUT, place).with_body(layout::BLOB, blob)).await?;
    Ok(())
}
