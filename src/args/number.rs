//! Numbers as clients send them: `10`, `10.0`, `1e-05`, `1.7982E9`, `Infinity`.
//! `what` names the argument in the error.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::format::time::{Deadline, MAX_WINDOW, Millis, TIMES, Unit};

pub const ANY: RangeInclusive<i64> = i64::MIN..=i64::MAX;
pub const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i64::MAX;
pub const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;

pub fn parse<T: FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word.trim_ascii()).ok()?.parse().ok()
}

fn real(word: &[u8], what: &'static str) -> Result<f64> {
    let number = parse::<f64>(word).filter(|number| !number.is_nan());
    number.ok_or_else(|| Error::invalid(what, word, "not a number"))
}

pub fn integer(word: &[u8], what: &'static str, range: RangeInclusive<i64>) -> Result<i64> {
    // Plain digits can be more than a double holds exactly.
    let (whole, number) = match parse::<i64>(word) {
        Some(whole) => (whole, whole as f64),
        None => real(word, what).map(|number| (number as i64, number))?,
    };
    let why = if number.fract() != 0.0 {
        "not a whole number".to_owned()
    } else if whole < *range.start() {
        format!("must be at least {}", range.start())
    } else if whole > *range.end() {
        format!("must be at most {}", range.end())
    } else if whole as f64 != number {
        "out of range".to_owned()
    } else {
        return Ok(whole);
    };
    Err(Error::invalid(what, word, why))
}

/// A duration in seconds, rounded to at least 1 ms.
pub fn duration(word: &[u8], what: &'static str) -> Result<Millis> {
    duration_from(real(word, what)?, word, what)
}

fn duration_from(seconds: f64, word: &[u8], what: &'static str) -> Result<Millis> {
    let why = if seconds <= 0.0 {
        "must be a positive number of seconds"
    } else if seconds.is_infinite() {
        "must be finite"
    } else if seconds >= Unit::Seconds.score(TIMES.start) {
        "must be under 10^9 seconds (is it a unix time?)"
    } else {
        return Ok(((seconds * 1000.0).round() as Millis).max(1));
    };
    Err(Error::invalid(what, word, why))
}

pub fn window(word: &[u8], what: &'static str) -> Result<Millis> {
    match duration(word, what)? {
        window @ ..=MAX_WINDOW => Ok(window),
        _ => Err(Error::invalid(what, word, "must be at most ten years (is it in milliseconds?)")),
    }
}

/// The deadline that a ttl in seconds gives from `now`.
pub fn ttl(word: &[u8], now: Millis) -> Result<Deadline> {
    Ok(duration_or_infinity(word, "ttl")?.map_or(Deadline::Never, |ttl| Deadline::At(now + ttl)))
}

/// How long a `WAIT` of so many seconds lasts. `None` is for ever.
pub fn wait(word: &[u8]) -> Result<Option<Millis>> {
    if parse(word) == Some(0.0) {
        let why = "it could mean for ever or not at all. Give inf, or leave WAIT out";
        return Err(Error::invalid("WAIT", word, why));
    }
    duration_or_infinity(word, "WAIT")
}

/// `None` for infinity.
pub fn duration_or_infinity(word: &[u8], what: &'static str) -> Result<Option<Millis>> {
    let seconds = real(word, what)?;
    // Digits that overflow a double are too long a time, not a way to spell "never".
    if seconds == f64::INFINITY && !word.iter().any(u8::is_ascii_digit) {
        return Ok(None);
    }
    duration_from(seconds.min(f64::MAX), word, what).map(Some)
}

/// A unix time in `unit`, rounded to the nearest ms.
pub fn unix_time(word: &[u8], unit: Unit) -> Result<Millis> {
    let time = (real(word, "unix time")? * (1000.0 / unit.score(1000))).round() as Millis;
    let why = match (unit, TIMES.contains(&time), time < TIMES.start) {
        (_, true, _) => return Ok(time),
        (Unit::Seconds, _, true) => "before 2001-09-09 (is it a ttl?)",
        (Unit::Seconds, _, false) => "after the year 9999 (milliseconds instead of seconds?)",
        (_, _, true) => "before 2001-09-09 (is it a ttl, or seconds instead of milliseconds?)",
        (_, _, false) => "after the year 9999 (microseconds instead of milliseconds?)",
    };
    Err(Error::invalid("unix time", word, why))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
        result.unwrap_err().to_string()
    }

    #[test]
    fn ttls_as_clients_spell_them() {
        let spellings = [
            ("10", 10_000),
            (" 10.0 ", 10_000),
            ("+1E1", 10_000),
            (".25", 250),
            ("1e-05", 1),
            ("0.0016", 2),
        ];
        for (word, millis) in spellings {
            assert_eq!(ttl(word.as_bytes(), 7), Ok(Deadline::At(7 + millis)), "{word}");
        }
        for word in ["inf", "+inf", "Infinity", "INF"] {
            assert_eq!(ttl(word.as_bytes(), 7), Ok(Deadline::Never), "{word}");
        }
    }

    #[test]
    fn bad_ttls_name_the_cause() {
        for (words, cause) in [
            (&["0", "-0", "-1", "-inf"][..], "positive"),
            (&["nan", "", "10s", "1,5", "0x10"], "not a number"),
            (&["1e9", "1798216216", "9223372036854775807", "1e999"], "unix time?"),
        ] {
            for word in words {
                assert!(refusal(ttl(word.as_bytes(), 0)).contains(cause), "{word}");
            }
        }
    }

    #[test]
    fn unix_times_round_to_the_nearest_millisecond() {
        assert_eq!(unix_time(b"1.798216216123E9", Unit::Seconds), Ok(1_798_216_216_123));
        assert_eq!(unix_time(b"1798216216123.6", Unit::Millis), Ok(1_798_216_216_124));
        assert_eq!(unix_time(b"1e9", Unit::Seconds), Ok(TIMES.start));
        assert_eq!(unix_time(b"253402300799999", Unit::Millis), Ok(TIMES.end - 1));
    }

    #[test]
    fn bad_unix_times_name_the_mix_up() {
        assert!(refusal(unix_time(b"60", Unit::Seconds)).contains("ttl?"));
        assert!(
            refusal(unix_time(b"1798216216123", Unit::Seconds)).contains("milliseconds instead")
        );
        assert!(refusal(unix_time(b"1798216216", Unit::Millis)).contains("seconds instead"));
        assert!(refusal(unix_time(b"253402300800000", Unit::Millis)).contains("9999"));
    }

    #[test]
    fn integers_may_look_like_reals() {
        assert_eq!(integer(b"5.0", "n", POSITIVE), Ok(5));
        assert_eq!(integer(b"9223372036854775807", "n", POSITIVE), Ok(i64::MAX));
        assert_eq!(integer(b"9007199254740993", "n", POSITIVE), Ok((1 << 53) + 1));
        assert!(refusal(integer(b"5.5", "n", POSITIVE)).contains("whole"));
        assert!(refusal(integer(b"inf", "n", POSITIVE)).contains("whole"));
        assert!(refusal(integer(b"0", "n", POSITIVE)).contains("at least 1"));
        assert!(refusal(integer(b"1e30", "n", ANY)).contains("out of range"));
    }
}
