//! `retrial controller` on the cluster, under the service account of its own manifests.

mod adoption;
mod bad_nodes;
mod causes;
mod decisions;
mod defaults;
mod differential;
pub(crate) mod fixture;
mod growth;
mod image;
mod kills;
mod last_failure;
mod leaving;
mod limits;
mod monitoring;
mod oci;
mod operating;
mod parity;
mod pods;
mod quota;
mod remembered;
mod requests;
mod sources;
mod stalls;
mod story;
mod survey;
mod tenants;
mod upgrade;

pub(crate) use self::fixture::{Install, Turn};
