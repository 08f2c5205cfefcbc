//! What a sandbox and its helper say to each other, over a socket that is the helper's standard input.
//!
//! Standard output is not used, so the helper's program may print what it likes.

use std::io::{self, Read, Write};

use crate::runtime::Layout;

/// What comes before the component.
pub(super) struct Request {
    /// Of the engine that is to run the code.
    pub(super) fingerprint: u64,
    pub(super) layout: Layout,
    pub(super) cpu_seconds: u64,
    pub(super) memory_bytes: u64,
}

pub(super) enum Response {
    Code(Vec<u8>),
    /// Wasmtime refused the component, in these words.
    Invalid(String),
    OutOfMemory,
    /// The helper's engine has another fingerprint, so its code would not load.
    OtherEngine,
}

impl Request {
    pub(super) fn send(&self, component: &[u8], to: &mut impl Write) -> io::Result<()> {
        let layout = match self.layout {
            Layout::Pooled => u64::MAX,
            Layout::OnDemand { reservation } => reservation,
        };
        send(to, &[self.fingerprint, layout, self.cpu_seconds, self.memory_bytes], component)
    }

    pub(super) fn receive(from: &mut impl Read) -> io::Result<(Self, Vec<u8>)> {
        let ([fingerprint, layout, cpu_seconds, memory_bytes], component) = receive(from)?;
        let layout = if layout == u64::MAX { Layout::Pooled } else { Layout::OnDemand { reservation: layout } };
        Ok((Self { fingerprint, layout, cpu_seconds, memory_bytes }, component))
    }
}

impl Response {
    pub(super) fn send(&self, to: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Code(code) => send(to, &[0], code),
            Self::Invalid(reason) => send(to, &[1], reason.as_bytes()),
            Self::OutOfMemory => send(to, &[2], &[]),
            Self::OtherEngine => send(to, &[3], &[]),
        }
    }

    pub(super) fn receive(from: &mut impl Read) -> io::Result<Self> {
        Ok(match receive(from)? {
            ([0], code) => Self::Code(code),
            ([1], reason) => Self::Invalid(String::from_utf8_lossy(&reason).into_owned()),
            ([2], _) => Self::OutOfMemory,
            _ => Self::OtherEngine,
        })
    }
}

/// A message is some numbers, the length of its body, and the body.
fn send(to: &mut impl Write, numbers: &[u64], body: &[u8]) -> io::Result<()> {
    numbers.iter().chain([&(body.len() as u64)]).try_for_each(|number| to.write_all(&number.to_le_bytes()))?;
    to.write_all(body)
}

fn receive<const N: usize>(from: &mut impl Read) -> io::Result<([u64; N], Vec<u8>)> {
    let mut next = || {
        let mut bytes = [0; 8];
        from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    };
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = next()?;
    }
    let (length, mut body) = (next()?, Vec::new());
    if from.take(length).read_to_end(&mut body)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((numbers, body))
}
