//! Times for people and for scripts.

use jiff::Timestamp;

/// Python's Automation API accepts nothing but a fraction and a `Z`.
pub(super) fn for_json(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// Such as `3 hours ago`.
pub(super) fn ago(time: Timestamp, now: Timestamp) -> String {
    let seconds = now.duration_since(time).as_secs();
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    match units.into_iter().find(|(length, _)| seconds >= *length) {
        Some((length, unit)) if seconds < 2 * length => format!("1 {unit} ago"),
        Some((length, unit)) => format!("{} {unit}s ago", seconds / length),
        None => "just now".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_and_clients_expect() {
        let at = |seconds| Timestamp::from_second(seconds).unwrap();
        assert_eq!(for_json(at(0)), "1970-01-01T00:00:00.000Z");
        let ages = [-5, 59, 61, 7_200, 90_000].map(|seconds| ago(at(0), at(seconds)));
        assert_eq!(ages, ["just now", "just now", "1 minute ago", "2 hours ago", "1 day ago"]);
    }
}
