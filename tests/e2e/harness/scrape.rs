//! Reads the metrics of a command that serves them.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::Running;

impl Running {
    /// The text at the address that the command has printed.
    #[track_caller]
    pub(crate) fn metrics(&self) -> String {
        let said = self.stderr();
        let address = said.split_once("Metrics are at http://").and_then(|(_, rest)| rest.split_once('/'));
        http_get(address.expect("it has said where its metrics are").0, "/metrics").1
    }
}

/// The status and the body of the response.
#[track_caller]
pub(crate) fn http_get(address: &str, path: &str) -> (u16, String) {
    let mut connection = TcpStream::connect(address).unwrap();
    connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").expect("a response has a body");
    (head.split(' ').nth(1).expect("a response has a status").parse().unwrap(), body.to_owned())
}
