//! Divides namespaces among controllers. Pure.

use std::{fmt, str::FromStr};

/// Each namespace hashes to one bucket, which labels its pods. Pods outlive a release, so this cannot change.
const BUCKETS: u32 = 120;

/// One of several parts of the cluster's namespaces, written `2/4`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    number: u32,
    count: u32,
}

pub(super) fn bucket(namespace: &str) -> u32 {
    crc32fast::hash(namespace.as_bytes()) % BUCKETS
}

impl Shard {
    pub(super) fn has(self, namespace: &str) -> bool {
        self.has_bucket(bucket(namespace))
    }

    /// Selects its pods by this label, so that the server sends no others.
    pub(super) fn selector(self, label: &str) -> String {
        let buckets: Vec<_> = (0..BUCKETS).filter(|&bucket| self.has_bucket(bucket)).map(|it| it.to_string()).collect();
        if self.count == 1 { label.to_owned() } else { format!("{label} in ({})", buckets.join(",")) }
    }

    fn has_bucket(self, bucket: u32) -> bool {
        bucket % self.count + 1 == self.number
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, count) = text.split_once('/').unwrap_or_default();
        match (number.trim().parse(), count.trim().parse()) {
            (Ok(number @ 1..), Ok(count @ ..=BUCKETS)) if number <= count => Ok(Self { number, count }),
            _ => Err(format!("write which of how many, from 1/4 to 4/4 say; there can be {BUCKETS} at most")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_namespace_is_in_one_shard_and_keeps_its_bucket() {
        for count in [1, 2, 7, BUCKETS] {
            for namespace in (0..100).map(|number| format!("tenant-{number}")) {
                assert_eq!((1..=count).filter(|&number| Shard { number, count }.has(&namespace)).count(), 1);
            }
        }
        // CRC-32's check value is 0xCBF43926.
        assert_eq!(bucket("123456789"), 62);
        assert_eq!("3/40".parse::<Shard>().unwrap().selector("b"), "b in (2,42,82)");
    }

    #[test]
    fn a_shard_that_would_be_empty_is_refused() {
        assert!(["0/4", "5/4", "1/0", "1/121", "2", ""].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
