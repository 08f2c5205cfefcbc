use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Error, decimal::Decimal};

/// An amount of memory or disk. It prints as an exact Kubernetes quantity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bytes(pub u64);

impl Bytes {
    /// So many times 1024².
    pub const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }
}

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let unreadable = || Error::new(text, "is not a size", "write it like `512Mi`, `2 GB` or `1.5G`");
        let (number, unit) = Decimal::split(text.trim()).ok_or_else(unreadable)?;
        let factor = match unit {
            "m" => {
                let cure = "Docker reads `m` as MB and Kubernetes as thousandths of a byte; write `MB` or `Mi`";
                return Err(Error::new(text, "is ambiguous", cure));
            }
            "" => 1,
            "k" => 10u128.pow(3),
            "M" => 10u128.pow(6),
            "G" => 10u128.pow(9),
            "T" => 10u128.pow(12),
            "P" => 10u128.pow(15),
            _ => binary_factor(&unit.to_ascii_lowercase()).ok_or_else(unreadable)?,
        };
        let bytes = number.times(factor).filter(|&bytes| i64::try_from(bytes).is_ok());
        let bytes = bytes.ok_or_else(|| Error::too_large(text))?;
        // A small bare number is refused: it is more likely meant as MB, as Slurm reads it, than as bytes.
        if unit.is_empty() && (1..1 << 20).contains(&bytes) {
            return Err(Error::new(text, "has no unit", format!("write `{0} MB` or `{0} GB`", text.trim())));
        }
        Ok(Self(bytes))
    }
}

fn binary_factor(unit: &str) -> Option<u128> {
    let prefix = unit.strip_suffix('b').unwrap_or(unit);
    let prefix = prefix.strip_suffix('i').filter(|rest| !rest.is_empty()).unwrap_or(prefix);
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
    Some(1 << (10 * power))
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(u64, &str); 9] = [
            (1 << 50, "Pi"),
            (1 << 40, "Ti"),
            (1_000_000_000_000, "T"),
            (1 << 30, "Gi"),
            (1_000_000_000, "G"),
            (1 << 20, "Mi"),
            (1_000_000, "M"),
            (1 << 10, "Ki"),
            (1_000, "k"),
        ];
        match UNITS.iter().find(|(size, _)| self.0 >= *size && self.0.is_multiple_of(*size)) {
            Some((size, unit)) => write!(f, "{}{unit}", self.0 / size),
            None => write!(f, "{}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_their_writers_mean_them() {
        for (text, bytes) in [
            ("1500 MB", 1500 << 20),
            ("2.GB", 2 << 30),
            ("1.5.GB", 3 << 29),
            ("2gb", 2 << 30),
            ("2g", 2 << 30),
            ("4 MiB", 4 << 20),
            ("4Ki", 4096),
            ("4k", 4000),
            ("100M", 100_000_000),
            ("1.1G", 1_100_000_000),
            (".5Gi", 1 << 29),
            ("104857600", 100 << 20),
            ("512 B", 512),
        ] {
            assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
        }
    }

    #[test]
    fn doubtful_sizes_are_refused_with_the_reason() {
        for (text, says) in [
            ("100m", "ambiguous"),
            ("4000", "no unit"),
            ("-1Gi", "not a size"),
            ("1,5 GB", "not a size"),
            ("2 gigs", "not a size"),
            ("2i", "not a size"),
            ("", "not a size"),
            ("9000Pi", "too large"),
        ] {
            assert!(text.parse::<Bytes>().unwrap_err().to_string().contains(says), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn what_is_printed_reads_back_exactly(count in 1u64..100_000, shift in 20u32..40, odd in 0u64..2) {
            let bytes = Bytes((count << shift) + odd);
            assert_eq!(bytes.to_string().parse(), Ok(bytes));
            assert_eq!(super::super::quantity::whole(&bytes.to_string()), Some(bytes.0));
        }
    }
}
