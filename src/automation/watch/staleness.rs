//! Tells the changes that a plan has missed from those that its own run made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::FileChange;

/// A program that rewrites its own source would otherwise be previewed without end.
const MOST_IN_A_ROW: usize = 3;
const SOURCES: [&str; 12] =
    ["py", "ts", "js", "mjs", "cjs", "go", "java", "kt", "cs", "fs", "yaml", "yml"];

#[derive(Default)]
pub struct Staleness {
    changes: BTreeMap<PathBuf, FileChange>,
    began: Timestamp,
    /// `None` while the run is under way.
    ended: Option<Timestamp>,
    is_preview: bool,
    /// How many previews in a row were only for files that changed during the one before.
    in_a_row: usize,
}

impl Staleness {
    pub fn note(&mut self, changes: &[FileChange]) {
        self.changes.extend(changes.iter().map(|change| (change.path.clone(), change.clone())));
    }

    pub fn begin_run(&mut self, now: Timestamp, is_preview: bool) {
        let is_echo = self.missed().next().is_some() && !self.has_later_change();
        let in_a_row = if is_echo { self.in_a_row + 1 } else { 0 };
        *self = Self { began: now, is_preview, in_a_row, ..Self::default() };
    }

    pub fn end_run(&mut self, now: Timestamp) {
        self.ended.get_or_insert(now);
    }

    /// The names of the files that have changed since the last run read them.
    pub fn files(&self) -> Vec<String> {
        let name =
            |change: &FileChange| Some(change.path.file_name()?.to_string_lossy().into_owned());
        self.missed().filter_map(name).collect()
    }

    pub fn calls_for_preview(&self) -> bool {
        self.has_later_change() || (self.missed().next().is_some() && self.in_a_row < MOST_IN_A_ROW)
    }

    fn has_later_change(&self) -> bool {
        self.missed().any(|change| Some(change.at) > self.ended)
    }

    /// During a preview only source counts, since programs build things. During an update nothing does.
    fn missed(&self) -> impl Iterator<Item = &FileChange> {
        self.changes.values().filter(|change| {
            let Some(ended) = self.ended else { return false };
            let is_source =
                change.path.extension().is_some_and(|it| SOURCES.iter().any(|known| it == *known));
            change.at > ended
                || (self.is_preview && change.at >= self.began && is_source && !change.is_new)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn change(name: &str, second: i64) -> FileChange {
        FileChange { path: name.into(), at: at(second), is_new: false }
    }

    #[test]
    fn only_what_the_run_has_missed_counts() {
        let changes = [
            change("read.py", 9),
            change("app.zip", 15),
            change("main.py", 15),
            change("site.html", 21),
        ];
        for (is_preview, missed) in [(true, &["main.py", "site.html"][..]), (false, &["site.html"])]
        {
            let mut staleness = Staleness::default();
            staleness.begin_run(at(10), is_preview);
            staleness.note(&changes);
            assert!(!staleness.calls_for_preview());
            staleness.end_run(at(20));
            assert_eq!(staleness.files(), missed);
        }
    }

    #[test]
    fn a_program_that_rewrites_itself_is_stale_but_not_previewed_without_end() {
        let mut staleness = Staleness::default();
        let mut previews = 0;
        while previews == 0 || staleness.calls_for_preview() {
            previews += 1;
            staleness.begin_run(at(previews * 10), true);
            staleness.note(&[change("generated.py", previews * 10 + 1)]);
            staleness.end_run(at(previews * 10 + 2));
        }
        assert_eq!((previews, staleness.files()), (4, vec!["generated.py".to_owned()]));
        staleness.note(&[change("main.py", 100)]);
        assert!(staleness.calls_for_preview());
    }
}
