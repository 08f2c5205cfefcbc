//! The CNCF Wasm layout: an image manifest, a config that lists imports and exports, and one layer.

use retrial_core::units::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

use super::{Error, error::shown, reference::is_digest};
use crate::load::digest;

pub(super) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// Includes the types of images, since a registry would otherwise report an image's tag as missing.
pub(super) const ANY_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";
pub(super) const BLOB: &str = "application/octet-stream";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
const IMAGE_CONFIGS: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];

/// Where a manifest says that the component is. Its `urls`, which could lead anywhere, are not read.
pub(super) struct Layer {
    pub(super) digest: String,
    pub(super) size: Bytes,
}

#[derive(Deserialize)]
struct Manifest {
    config: Option<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
    manifests: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
}

impl Layer {
    /// Any config will do, so that what `oras push FILE:application/wasm` made loads too.
    pub(super) fn of(manifest: &[u8]) -> Result<Self, Error> {
        let malformed = |what: &str| Error::Protocol(format!("its manifest is malformed: {}", shown(what)));
        let manifest: Manifest = serde_json::from_slice(manifest).map_err(|error| malformed(&error.to_string()))?;
        let components: Vec<_> = manifest.layers.iter().filter(|layer| layer.media_type == LAYER).collect();
        let found = match (&components[..], &manifest.config) {
            ([layer], _) if is_digest(&layer.digest) => {
                return Ok(Self { digest: layer.digest.clone(), size: Bytes(layer.size) });
            }
            ([_], _) => return Err(malformed("the layer has no SHA-256 digest")),
            ([], _) if manifest.manifests.is_some() => "an index of container images".to_owned(),
            ([], Some(config)) if IMAGE_CONFIGS.contains(&&*config.media_type) => "a container image".to_owned(),
            ([], _) => format!("an artifact with no layer of type {LAYER}"),
            (several, _) => format!("a bundle of {} Wasm files", several.len()),
        };
        Err(Error::OtherArtifact { found })
    }
}

/// What is pushed beside a component.
pub(super) struct Artifact {
    pub(super) config: Vec<u8>,
    pub(super) manifest: Vec<u8>,
}

impl Artifact {
    /// Depends on the component alone, so that pushing it again, or elsewhere, gives the same pin.
    pub(super) fn describe(component: &[u8]) -> Result<Self, Error> {
        let config = canonical(json!({
            "architecture": "wasm",
            "component": imports_and_exports(component).ok_or(Error::NotComponent)?,
            "created": "1970-01-01T00:00:00Z",
            "layerDigests": [digest(component)],
            "os": "wasip2",
        }));
        let descriptor = |kind, blob: &[u8]| json!({"digest": digest(blob), "mediaType": kind, "size": blob.len()});
        let manifest = canonical(json!({
            "config": descriptor(CONFIG, &config),
            "layers": [descriptor(LAYER, component)],
            "mediaType": MANIFEST,
            "schemaVersion": 2,
        }));
        Ok(Self { config, manifest })
    }
}

/// The order of keys must not depend on the features that some other crate chose for `serde_json`.
fn canonical(mut value: Value) -> Vec<u8> {
    value.sort_all_objects();
    value.to_string().into_bytes()
}

fn imports_and_exports(component: &[u8]) -> Option<Value> {
    if !Parser::is_component(component) {
        return None;
    }
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload.ok()? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    imports.push(import.ok()?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export.ok()?.name.name);
                }
            }
            _ => {}
        }
    }
    Some(json!({"exports": exports, "imports": imports}))
}
