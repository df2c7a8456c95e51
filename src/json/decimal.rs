//! The value of a JSON number, with no rounding.

use std::cmp::Ordering;

use graphfeed_actors::graph::Text;

/// Two are equal if their numbers are, however those were spelled: `1`, `1.0` and `10e-1`.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Decimal {
    /// -1, 0 or 1.
    sign: i8,
    /// The number is `0.digits` times ten to this power.
    magnitude: i128,
    /// With no zero at either end, so empty for the number 0.
    digits: Text,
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
        let all = Text::from_iter([whole, fraction]);
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self::default());
        }
        let shift = significant.len() as i128 - fraction.len() as i128;
        Some(Self {
            sign: if json.starts_with('-') { -1 } else { 1 },
            magnitude: i128::from(exponent.parse::<i64>().ok()?) + shift,
            digits: significant.trim_end_matches('0').into(),
        })
    }

    pub fn to_i32(&self) -> Option<i32> {
        let zeros = u32::try_from(self.magnitude - self.digits.len() as i128).ok()?;
        let digits: i32 = if self.sign == 0 { 0 } else { self.digits.parse().ok()? };
        (digits * i32::from(self.sign)).checked_mul(10_i32.checked_pow(zeros)?)
    }
}

impl From<i32> for Decimal {
    fn from(number: i32) -> Self {
        Self::parse(&smol_str::format_smolstr!("{number}")).expect("it is a number")
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let size = (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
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
