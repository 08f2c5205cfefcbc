//! Durations as people write them, to the millisecond.

use std::time::Duration;

use super::{Error, decimal::Decimal};

const SECOND: u128 = 1000;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;
const DAY: u128 = 24 * HOUR;

/// The longest duration that retrial handles. It keeps sums with a clock from overflowing, and fits
/// a pod's deadline, which is 31 bits of seconds.
pub const LONGEST: Duration = Duration::from_secs(50 * 365 * 24 * 3600);

/// Reads `90s`, `1h 30m`, `2.h`, `01:30:00` or Slurm's `1-12:00:00`.
pub fn parse(text: &str) -> Result<Duration, Error> {
    let trimmed = text.trim();
    let total = match Decimal::split(trimmed) {
        Some((number, "")) if number.times(1) == Some(0) => Some(0),
        Some((_, "")) => return Err(Error::new(text, "has no unit", format!("write `{trimmed}s` or `{trimmed}m`"))),
        _ if trimmed.contains(':') => clock(trimmed),
        _ => with_units(trimmed),
    };
    let cure = "write it like `90s`, `1h 30m` or `01:30:00`";
    let total = total.ok_or_else(|| Error::new(text, "is not a duration", cure))?;
    Some(Duration::from_millis(total)).filter(|total| *total <= LONGEST).ok_or_else(|| Error::too_large(text))
}

/// Two fields alone are refused: `01:30` is minutes to Slurm, and hours to most people.
fn clock(text: &str) -> Option<u64> {
    let (days, time) = text.split_once('-').unwrap_or(("0", text));
    let [hours, minutes, seconds] = time.split(':').collect::<Vec<_>>()[..] else { return None };
    with_units(&format!("{days}d{hours}h{minutes}m{seconds}s"))
}

fn with_units(mut text: &str) -> Option<u64> {
    let mut total = 0u64;
    loop {
        let (number, rest) = Decimal::split(text)?;
        let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let factor = match unit.to_lowercase().as_str() {
            "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => 1,
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
            "d" | "day" | "days" => DAY,
            "w" | "week" | "weeks" => 7 * DAY,
            _ => return None,
        };
        total = total.saturating_add(number.times(factor).unwrap_or(u64::MAX));
        text = rest.trim_start();
        if text.is_empty() {
            return Some(total);
        }
    }
}

/// Writes a duration for people: `250ms`, `1.5s`, `1h 30m`. From a minute on, fractions are dropped.
pub fn show(duration: Duration) -> String {
    let total = duration.as_millis();
    match total {
        0 => "0s".to_owned(),
        1..SECOND => format!("{total}ms"),
        SECOND..MINUTE => format!("{}s", (total / 100) as f64 / 10.0),
        _ => {
            let parts = [
                (total / DAY, 'd'),
                (total % DAY / HOUR, 'h'),
                (total % HOUR / MINUTE, 'm'),
                (total % MINUTE / SECOND, 's'),
            ];
            let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}"));
            parts.collect::<Vec<_>>().join(" ")
        }
    }
}

/// Whole milliseconds, the unit in which durations are stored and handed to strategies.
pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// `first × 2^doublings`, but no more than `most`.
pub fn doubled(first: Duration, doublings: u32, most: Duration) -> Duration {
    (0..doublings.min(128)).fold(first, |delay, _| delay.saturating_mul(2)).min(most)
}

/// For `#[serde(with)]`: a duration as milliseconds.
pub mod as_millis {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Duration;

    /// Writes the number.
    pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u64(super::millis(*duration))
    }

    /// Reads the number.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        u64::deserialize(from).map(Duration::from_millis)
    }
}

/// For `#[serde(with)]`: an optional duration as milliseconds or null.
pub mod as_optional_millis {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Duration;

    /// Writes the number.
    pub fn serialize<S: Serializer>(duration: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        duration.map(super::millis).serialize(to)
    }

    /// Reads the number.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        Ok(Option::<u64>::deserialize(from)?.map(Duration::from_millis))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, shown) in [
            ("90s", "1m 30s"),
            ("1h 30m", "1h 30m"),
            ("1h30m", "1h 30m"),
            ("2.h", "2h"),
            ("1.5 Hours", "1h 30m"),
            ("01:30:00", "1h 30m"),
            ("1-12:00:00", "1d 12h"),
            ("250ms", "250ms"),
            ("1.5s", "1.5s"),
            ("0", "0s"),
        ] {
            assert_eq!(show(parse(text).unwrap()), shown);
        }
    }

    #[test]
    fn doubtful_durations_are_refused_with_the_reason() {
        for (text, says) in [
            ("60", "no unit"),
            ("01:30", "not a duration"),
            ("1h 30", "not a duration"),
            ("-5s", "not a duration"),
            ("soon", "not a duration"),
            ("99999999999999999999d", "too large"),
        ] {
            assert!(parse(text).unwrap_err().to_string().contains(says), "{text}");
        }
    }
}
