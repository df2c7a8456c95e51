//! The value of a JSON number, with no rounding.

/// Two are equal if their numbers are, however those were spelled: `1`, `1.0` and `10e-1`.
#[derive(Debug, Default, PartialEq)]
pub struct Decimal {
    is_negative: bool,
    /// With no zero at either end, so empty for the number 0.
    digits: String,
    /// The power of ten that the digits are multiplied by.
    exponent: i128,
}

impl Decimal {
    /// `None` unless this valid JSON is a number whose exponent fits in 64 bits.
    pub fn parse(json: &str) -> Option<Self> {
        let unsigned = json.strip_prefix('-').unwrap_or(json);
        if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let trimmed = all.trim_end_matches('0');
        if trimmed.is_empty() {
            return Some(Self::default());
        }
        let shift = (all.len() - trimmed.len()) as i128 - fraction.len() as i128;
        Some(Self {
            is_negative: json.starts_with('-'),
            digits: trimmed.trim_start_matches('0').into(),
            exponent: i128::from(exponent.parse::<i64>().ok()?) + shift,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_value_counts() {
        let parse = |json| Decimal::parse(json).unwrap();
        for (a, b) in [("1", "1.0"), ("120", "1.2E+2"), ("0.05", "5e-2"), ("-0.0", "0")] {
            assert_eq!(parse(a), parse(b));
        }
        for (a, b) in [("1", "-1"), ("1", "10"), ("9007199254740993", "9007199254740992")] {
            assert_ne!(parse(a), parse(b));
        }
        assert_eq!(Decimal::parse("\"1\""), None);
    }
}
