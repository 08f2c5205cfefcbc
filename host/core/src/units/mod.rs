//! Amounts of memory, processor time and time, read exactly from what people write.

mod bytes;
mod cpus;
mod decimal;
pub mod duration;
#[cfg(test)]
mod fuzz;
pub mod quantity;

pub use bytes::Bytes;
pub use cpus::Cpus;

/// Text that is no amount of the kind that was wanted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` {problem}: {cure}")]
pub struct Error {
    text: String,
    problem: &'static str,
    cure: String,
}

impl Error {
    fn new(text: &str, problem: &'static str, cure: impl Into<String>) -> Self {
        Self { text: text.to_owned(), problem, cure: cure.into() }
    }

    fn too_large(text: &str) -> Self {
        Self::new(text, "is too large", "check the number and its unit")
    }
}
