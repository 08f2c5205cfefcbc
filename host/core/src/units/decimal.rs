/// A decimal number that is not negative. Floats would turn `1.1Gi` into a nearby amount.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    digits: u128,
    places: u32,
}

impl Decimal {
    /// Splits a leading number from what follows it. Nextflow's dot before a unit (`2.GB`) is dropped.
    pub(super) fn split(text: &str) -> Option<(Self, &str)> {
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let digits = format!("{whole}{fraction}").parse().ok()?;
        let places = u32::try_from(fraction.len()).ok()?;
        Some((Self { digits, places }, rest.strip_prefix('.').unwrap_or(rest).trim_start()))
    }

    /// The number times `numerator / denominator`, rounded up as Kubernetes does.
    pub(super) fn scaled(self, numerator: u128, denominator: u128) -> Option<u64> {
        let divisor = 10u128.checked_pow(self.places)?.checked_mul(denominator)?;
        self.digits.checked_mul(numerator)?.div_ceil(divisor).try_into().ok()
    }

    pub(super) fn times(self, factor: u128) -> Option<u64> {
        self.scaled(factor, 1)
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}
