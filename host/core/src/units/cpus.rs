use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Error, decimal::Decimal};

/// Processor time, in thousandths of a core. It prints as a Kubernetes quantity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cpus(pub u64);

impl FromStr for Cpus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let millis = match Decimal::split(text.trim()) {
            Some((number, "")) => number.times(1000),
            Some((number, "m")) => number.times(1),
            _ => return Err(Error::new(text, "is not a number of cpus", "write it like `2`, `0.5` or `500m`")),
        };
        millis.map(Self).ok_or_else(|| Error::too_large(text))
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_multiple_of(1000) { write!(f, "{}", self.0 / 1000) } else { write!(f, "{}m", self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_are_read_and_printed_as_kubernetes_does() {
        for (text, printed) in [("2", "2"), ("0.5", "500m"), ("1500m", "1500m"), ("0.0001", "1m")] {
            assert_eq!(text.parse::<Cpus>().unwrap().to_string(), printed);
        }
        assert!("2 GB".parse::<Cpus>().is_err());
    }
}
