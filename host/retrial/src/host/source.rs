//! Where a strategy comes from.

use std::path::PathBuf;

use retrial_core::answer::Action;
use retrial_sandbox::{Sandbox, oci};

use super::{Error, Host, queue::Tenant};

/// Where a strategy comes from.
#[derive(Clone)]
#[non_exhaustive]
pub enum Source {
    /// The strategy that always gives this answer.
    Action(Action),
    /// One that ships with retrial, by its name.
    Shipped(String),
    /// A component in a file. It is read with the host's rights, so the path must not be a tenant's to choose.
    Path(PathBuf),
    /// A component.
    Bytes(Vec<u8>),
    /// A component in a registry.
    Oci(oci::Reference, oci::Access),
}

/// What a source gave when it was last loaded.
#[derive(Clone)]
pub(super) enum Version {
    Action(Action),
    Component(retrial_sandbox::Strategy),
}

impl Version {
    pub(super) fn digest(&self) -> Option<&str> {
        match self {
            Self::Action(_) => None,
            Self::Component(component) => Some(component.digest()),
        }
    }
}

impl Source {
    /// A copy of the source, if reading it again can give another component.
    pub(super) fn if_reloadable(&self) -> Option<Self> {
        matches!(self, Self::Path(_) | Self::Oci(..)).then(|| self.clone())
    }

    pub(super) async fn load(self, host: &Host, tenant: Tenant) -> Result<Version, Error> {
        let (sandbox, compilers) = (host.0.sandbox.clone(), &host.0.compilers);
        let component = match self {
            Self::Action(action) => return Ok(Version::Action(action)),
            // Reading a file blocks, so it is done on the compile thread.
            Self::Path(path) => compilers.run(tenant, move || sandbox.load_path(&path)).await?,
            source => {
                let bytes = source.read(&sandbox).await?;
                compilers.run(tenant, move || sandbox.load_bytes(&bytes)).await?
            }
        };
        Ok(Version::Component(component?))
    }

    /// The component's bytes; an action has none.
    #[doc(hidden)]
    pub async fn read(self, sandbox: &Sandbox) -> Result<Vec<u8>, Error> {
        Ok(match self {
            Self::Action(_) => Vec::new(),
            Self::Shipped(name) => retrial_sandbox::shipped(&name).ok_or(Error::NotShipped)?.to_vec(),
            Self::Path(path) => sandbox.read(&path)?,
            Self::Bytes(bytes) => bytes,
            Self::Oci(reference, access) => oci::pull(&reference, &access, sandbox.limits().component_size).await?,
        })
    }
}

/// Shows neither a component's bytes nor credentials.
impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Action(action) => write!(f, "Action({action})"),
            Self::Shipped(name) => write!(f, "Shipped({name:?})"),
            Self::Path(path) => write!(f, "Path({path:?})"),
            Self::Bytes(bytes) => write!(f, "Bytes({} of them)", bytes.len()),
            Self::Oci(reference, _) => write!(f, "Oci({reference})"),
        }
    }
}
