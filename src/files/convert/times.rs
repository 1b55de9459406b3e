//! Excel's times of day and durations, which it stores as a number of days. The library shows them
//! as fractions, or as dates in 1900.

use std::sync::LazyLock;

use regex::Regex;

const MILLISECONDS_A_DAY: f64 = 86_400_000.0;

/// Quoted and escaped text, and bracketed colours, languages and units.
static LITERALS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|[\\_*].|\[[^\]]*\]"#).ok());

/// `days` as a time, if the date format `code` shows a time and no date.
pub fn text(code: &str, days: f64) -> Option<String> {
    let code = code.to_ascii_lowercase();
    // A unit in brackets counts on past a day.
    let units = ["[h]", "[hh]", "[m]", "[mm]", "[s]", "[ss]"];
    let is_duration = units.iter().any(|unit| code.contains(unit));
    let fields = LITERALS.as_ref()?.replace_all(&code, "");
    if fields.contains(['y', 'd']) || !(is_duration || fields.contains(['h', 's'])) {
        return None;
    }
    if is_duration || days < 1.0 {
        return Some(clock(days));
    }
    Some(format!("{} ({days})", clock(days.fract())))
}

fn clock(days: f64) -> String {
    let sign = if days < 0.0 { "-" } else { "" };
    let milliseconds = (days.abs() * MILLISECONDS_A_DAY).round() as u64;
    let seconds = milliseconds / 1000;
    let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
    let whole = format!("{sign}{hours}:{minutes:02}:{:02}", seconds % 60);
    match milliseconds % 1000 {
        0 => whole,
        rest => format!("{whole}.{rest:03}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_durations_are_told_from_dates() {
        for (code, days, expected) in [
            ("h:mm", 0.5625, Some("13:30:00")),
            ("[$-en-US]h:mm AM/PM", 0.0, Some("0:00:00")),
            ("h:mm", 2.25, Some("6:00:00 (2.25)")),
            ("[H]:MM \"a day\"", 2.25, Some("54:00:00")),
            ("[Red][hh]:mm", -0.5, Some("-12:00:00")),
            ("mm:ss.0", 1.5 / 86_400.0, Some("0:00:01.500")),
            ("m/d/yyyy h:mm", 45_351.75, None),
            ("[$-en-US]mmmm", 45_351.0, None),
        ] {
            assert_eq!(text(code, days).as_deref(), expected, "{code}");
        }
    }
}
