//! Small phrases that several views share.

use std::borrow::Cow;

use jiff::Timestamp;

use crate::model::{Action, Drift, Step, Urn};

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn elapsed(since: Timestamp, until: Timestamp) -> String {
    match until.duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn ago(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

pub fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub fn spinner(now: Timestamp) -> &'static str {
    const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    FRAMES[(now.as_millisecond() / 100).rem_euclid(10) as usize]
}

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Same | Action::Refresh(Drift::None) => "same",
        Action::Refresh(Drift::Changed) => "changed",
        Action::Refresh(Drift::Gone) => "gone",
        Action::Amend => "amend",
        Action::Release => "release",
        other => other.op().as_str(),
    }
}

/// Tells a copy that awaits deletion from the resource that took its place.
pub fn name(step: &Step) -> Cow<'_, str> {
    match step.key.leftover {
        Some(_) => format!("{} (old copy)", step.urn().name()).into(),
        None => step.urn().name().into(),
    }
}

/// For a step between two stored states.
pub fn name_or_rename(step: &Step) -> Cow<'_, str> {
    crate::diff::rename_of(step).map_or_else(|| name(step), Cow::Owned)
}

/// Such as `s3:Bucket` for `aws:s3/bucket:Bucket`.
pub fn short_type(token: &str) -> Cow<'_, str> {
    match token.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, module, name] => match module.split('/').next() {
            Some("index") | None => name.into(),
            Some(module) => format!("{module}:{name}").into(),
        },
        _ => token.into(),
    }
}

pub fn type_name(token: &str) -> &str {
    token.rsplit(':').next().unwrap_or(token)
}

/// What a filter looks in for a resource.
pub fn searchable(urn: &Urn) -> String {
    format!("{} {}", urn.name(), urn.type_token()).to_lowercase()
}

/// Puts `web-2` before `web-10`.
pub fn natural_order(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let mut key = Vec::with_capacity(name.len() + 4);
    for run in runs {
        if run[0].is_ascii_digit() {
            key.extend([b'0', run.len().min(255) as u8]);
        }
        key.extend(run);
    }
    key
}

/// The first few names, and how many more there are.
pub fn some_of<'n>(names: impl ExactSizeIterator<Item = &'n str>) -> String {
    const SHOWN: usize = 3;
    let more = names.len().saturating_sub(SHOWN);
    let listed = names.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { listed } else { format!("{listed} and {more} more") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_use_the_largest_unit_that_reads_well() {
        let at = |seconds| Timestamp::from_second(seconds).unwrap();
        let spans = [-5, 59, 61, 7260, 200_000];
        assert_eq!(
            spans.map(|s| elapsed(at(0), at(s))),
            ["0s", "59s", "1m 01s", "2h 01m", "55h 33m"]
        );
        assert_eq!(
            spans.map(|s| ago(at(0), at(s))),
            ["just now", "just now", "1m ago", "2h ago", "2d ago"]
        );
    }
}
