//! A real registry on loopback, which lives as long as its test.

use std::{
    env,
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::harness::{Running, Scratch, digest};

pub(crate) const USER: &str = "ada";
pub(crate) const PASSWORD: &str = "open-sesame";
const BCRYPT: &str = "$2b$04$abcdefghijklmnopqrstuuXcjcm5avyCiJoD2uS24xa2lb6fjMB3G";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub(crate) struct Registry {
    pub(crate) host: String,
    _process: Running,
    pub(super) folder: Scratch,
}

impl Registry {
    pub(super) fn open() -> Self {
        Self::start(Scratch::new(), json!({}), json!({}))
    }

    pub(crate) fn with_password() -> Self {
        let folder = Scratch::new();
        let users = folder.write("htpasswd", format!("{USER}:{BCRYPT}\n"));
        Self::start(folder, json!({"htpasswd": {"realm": "tests", "path": users}}), json!({}))
    }

    /// Its certificate signs itself, and is `cert.pem` in its folder.
    pub(super) fn with_tls() -> Self {
        let folder = Scratch::new();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
            -subj /CN=registry -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        folder.program("openssl").args(request.split(' ')).finish().exits(0);
        Self::start(folder, json!({}), json!({"certificate": "cert.pem", "key": "key.pem"}))
    }

    fn start(folder: Scratch, auth: Value, tls: Value) -> Self {
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": folder.path("data")}},
            "http": {"addr": "127.0.0.1:0", "tls": tls},
            "auth": auth,
        });
        folder.write("config.yaml", config.to_string());
        let program = env::var_os("RETRIAL_TEST_REGISTRY").unwrap_or_else(|| "docker-registry".into());
        let mut process = folder.program(program).args(["serve", "config.yaml"]).start();
        let host = process.wait_for("the registry to listen", |process| {
            Some(process.stderr().split_once("listening on ")?.1.split_once(['"', ','])?.0.to_owned())
        });
        Self { host, _process: process, folder }
    }

    pub(crate) fn reference(&self, version: &str) -> String {
        format!("oci://{}/lab/triage{version}", self.host)
    }

    /// Reads a manifest or a blob, without retrial.
    pub(super) fn get(&self, path: &str) -> String {
        let answer = self.call("GET", &format!("/v2/lab/triage/{path}"), &[]);
        answer.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// Publishes what `strategy push` would refuse.
    pub(super) fn put(&self, tag: &str, config_type: &str, layer_type: &str, layer: &[u8]) {
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.put_blob(config_type, b"{}"),
            "layers": [self.put_blob(layer_type, layer)],
        });
        self.call("PUT", &format!("/v2/lab/triage/manifests/{tag}"), manifest.to_string().as_bytes());
    }

    fn put_blob(&self, kind: &str, blob: &[u8]) -> Value {
        let (started, digest) = (self.call("POST", "/v2/lab/triage/blobs/uploads/", &[]), digest(blob));
        let place = started.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
        self.call("PUT", &format!("{place}&digest={digest}"), blob);
        json!({"mediaType": kind, "digest": digest, "size": blob.len()})
    }

    fn call(&self, method: &str, target: &str, body: &[u8]) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let (host, length) = (&self.host, body.len());
        let head = format!(
            "{method} {target} HTTP/1.0\r\nHost: {host}\r\nAccept: {MANIFEST}\r\nContent-Type: {MANIFEST}\r\n\
             Content-Length: {length}\r\n\r\n"
        );
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.0 20"), "{method} {target}: {answer}");
        answer
    }
}
