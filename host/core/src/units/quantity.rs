//! Kubernetes' own quantities, as they stand in a pod or in the API server's messages.

use super::decimal::Decimal;

/// The quantity in whole units, rounded up.
pub fn whole(text: &str) -> Option<u64> {
    read(text, 1)
}

/// The quantity in thousandths, rounded up.
pub fn millis(text: &str) -> Option<u64> {
    read(text, 1000)
}

fn read(text: &str, parts: u128) -> Option<u64> {
    let (number, suffix) = Decimal::split(text.trim().trim_start_matches('+'))?;
    if let Some(power) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix) {
        return number.times(parts << (10 * (power + 1)));
    }
    let exponent: i32 =
        match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix) {
            Some(index) => 3 * index as i32 - 9,
            None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
        };
    let power = 10u128.checked_pow(exponent.unsigned_abs())?;
    if exponent < 0 { number.scaled(parts, power) } else { number.times(parts.checked_mul(power)?) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_quantity_is_exact() {
        assert_eq!(whole("129e6"), Some(129_000_000));
        assert_eq!(whole("123Mi"), Some(123 << 20));
        assert_eq!(whole("1181116006400m"), Some(1_181_116_007));
        assert_eq!(whole("1E"), Some(10u64.pow(18)));
        assert_eq!(millis("0.1"), Some(100));
        assert_eq!(millis("250m"), Some(250));
        assert_eq!(whole("1GB"), None);
        assert_eq!(whole("1e99"), None);
    }
}
