//! An OPA server that has `nf-core.rego`, over one kept connection and with no HTTP library in between.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

pub(super) struct Opa(TcpStream);

impl Opa {
    pub(super) fn connect(address: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true).map(|()| Self(stream))
    }

    pub(super) fn retries(&mut self, exit_status: u8) -> bool {
        let body = format!(r#"{{"input":{{"exitStatus":{exit_status}}}}}"#);
        let head = format!("POST /v1/data/strategy/action HTTP/1.1\r\nHost: opa\r\nContent-Length: {}", body.len());
        self.0.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let (mut reply, mut length) = ([0; 1024], 0);
        while !reply[..length].ends_with(b"}\n") {
            let read = self.0.read(&mut reply[length..]).unwrap();
            assert!(read > 0, "OPA said: {}", String::from_utf8_lossy(&reply[..length]));
            length += read;
        }
        reply[..length].ends_with(b"{\"result\":\"retry\"}\n")
    }
}
