//! The values in a rule, read as people write them.

use std::{fmt, marker::PhantomData, ops::RangeInclusive, str::FromStr, time::Duration};

use retrial_strategy::Cause;
use serde::{Deserialize, Deserializer, de};

/// One value or a list of them.
pub(crate) struct AnyOf<T>(Vec<T>);

impl<T> AnyOf<T> {
    pub(crate) fn any(&self, matches: impl FnMut(&T) -> bool) -> bool {
        self.0.iter().any(matches)
    }
}

impl<'de, T: FromStr<Err = String>> Deserialize<'de> for AnyOf<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Values(PhantomData)).map(Self)
    }
}

/// Reads a number as its text, so that `104` and `130-145` can stand in one list.
struct Values<T>(PhantomData<T>);

impl<'de, T: FromStr<Err = String>> de::Visitor<'de> for Values<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a whole number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        Ok(vec![text.parse().map_err(E::custom)?])
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        let mut all = Vec::new();
        while let Some(AnyOf(values)) = list.next_element()? {
            all.extend(values);
        }
        if all.is_empty() { Err(de::Error::custom("the list is empty: fill it, or leave it out")) } else { Ok(all) }
    }
}

/// An exit status, or a range of them with both ends included.
pub(crate) struct Statuses(pub(crate) RangeInclusive<i32>);

impl FromStr for Statuses {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<i32>().ok();
        let range = || {
            let (first, last) = text.split_once("..").or_else(|| text.split_once('-'))?;
            Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
        };
        let statuses = number(text).map(|status| status..=status).or_else(range);
        statuses.map(Self).ok_or_else(|| format!("`{text}` is no exit status: write it like `1` or `130-145`"))
    }
}

pub(crate) struct Reason(pub(crate) String);

impl FromStr for Reason {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.to_owned()))
    }
}

/// A cause, or `none` for a failure that has none.
pub(crate) struct CauseOrNone(pub(crate) Option<Cause>);

impl FromStr for CauseOrNone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Cause::from(text) {
            _ if text == "none" => Ok(Self(None)),
            Cause::Other(_) => {
                let known: String = Cause::KNOWN.iter().flat_map(|cause| ["`", cause.name(), "`, "]).collect();
                Err(format!("`{text}` is no cause: write one of {known}or `none`"))
            }
            cause => Ok(Self(Some(cause))),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Delay(pub(crate) Duration);

impl FromStr for Delay {
    type Err = String;

    /// Rewrites `01:30:00` and Nextflow's `2.h`, which a task file allows too, into what humantime reads.
    fn from_str(text: &str) -> Result<Self, String> {
        let plain = match text.split(':').collect::<Vec<_>>()[..] {
            [hours, minutes, seconds] => format!("{hours}h {minutes}m {seconds}s"),
            _ => match text.split_once('.') {
                Some((number, unit)) if unit.starts_with(|c: char| c.is_ascii_alphabetic()) => [number, unit].concat(),
                _ => text.to_owned(),
            },
        };
        // In lower case, since to humantime `5M` is five months.
        let delay = humantime::parse_duration(&plain.to_ascii_lowercase());
        delay.map(Self).map_err(|_| format!("`{text}` is no duration: write it like `90s`, `1h 30m` or `01:30:00`"))
    }
}

impl<'de> Deserialize<'de> for Delay {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match AnyOf::deserialize(from)?.0[..] {
            [delay] => Ok(delay),
            _ => Err(de::Error::custom("write one duration, not a list: `delayFactor` makes it grow")),
        }
    }
}
