//! What the history says of an update, for whoever asks who did what.

use super::config::decode_recorded;
use crate::automation::answers::REQUESTED_BY_KEY;
use crate::automation::{Update, git};
use crate::model::{MASK, Urn};

/// Each is a JSON list of text among an update's details.
pub const SKIPPED_KEY: &str = "plumb.skipped";
pub const TARGETS_KEY: &str = "plumb.targets";
pub const ERRORS_KEY: &str = "plumb.errors";
/// The version that an update went back to.
pub const ROLLBACK_KEY: &str = "plumb.rollback";

impl Update {
    /// The URNs of the first steps that were skipped or excluded. Pulumi and Pulumi Cloud do not record them.
    pub fn skipped(&self) -> Vec<String> {
        self.list(SKIPPED_KEY)
    }

    /// The first errors, with secrets masked. The same goes for them.
    pub fn errors(&self) -> Vec<String> {
        self.list(ERRORS_KEY)
    }

    /// All that is on record besides its kind, time and result, each with a word for it. `earlier` are
    /// the updates before it, newest first, by which its config is told from theirs.
    pub fn facts(&self, earlier: &[Update]) -> Vec<(&'static str, String)> {
        let detail = |key: &str| self.environment.get(key).cloned();
        let joined = |keys: &[&str]| {
            let parts: Vec<_> = keys.iter().filter_map(|key| detail(key)).collect();
            Some(parts.join(" ")).filter(|_| !parts.is_empty())
        };
        let branch = detail("git.headName")
            .map(|name| format!(" on {}", name.trim_start_matches("refs/heads/")));
        let dirty = "dirty: it had uncommitted changes".to_owned();
        let single = [
            ("message", Some(self.message.clone()).filter(|it| !it.is_empty())),
            ("rollback", detail(ROLLBACK_KEY).map(|version| format!("to version {version}"))),
            ("requested", detail(REQUESTED_BY_KEY).map(|name| format!("by {name}"))),
            ("approved", self.approved_by().map(|names| format!("by {names}"))),
            (
                "commit",
                self.commit().map(|commit| format!("{commit}{}", branch.unwrap_or_default())),
            ),
            ("author", joined(&["git.author", "git.author.email"])),
            ("tree", Some(dirty).filter(|_| self.is_dirty())),
            ("build", joined(&["ci.system", "ci.build.id", "ci.build.url"])),
        ];
        let mut facts: Vec<_> =
            single.into_iter().filter_map(|(word, text)| Some((word, text?))).collect();
        facts.extend(self.config_changes(earlier).into_iter().map(|change| ("config", change)));
        let name = |urn: String| urn.parse::<Urn>().map_or(urn, |urn| urn.name().to_owned());
        facts.extend(self.list(TARGETS_KEY).into_iter().map(|urn| ("target", name(urn))));
        facts.extend(self.skipped().into_iter().map(|urn| ("skipped", name(urn))));
        facts.extend(self.errors().into_iter().map(|error| ("error", error)));
        facts
    }

    /// All of that and more in lower case, to search in.
    pub fn searchable(&self, earlier: &[Update]) -> String {
        let facts = self.facts(earlier).into_iter().map(|(word, text)| format!(" {word} {text}"));
        let start = format!("{} {} {}", self.kind, self.result, self.author().unwrap_or_default());
        (start + &facts.collect::<String>()).to_lowercase()
    }

    /// Such as `version 7 (1a2b3c4d)`.
    pub(crate) fn version_and_commit(&self) -> String {
        let commit = self.commit().map(|commit| format!(" ({})", git::short(commit)));
        format!("version {}{}", self.version, commit.unwrap_or_default())
    }

    /// An edit of the state may have been made outside the project, and then has no config.
    fn config_changes(&self, earlier: &[Update]) -> Vec<String> {
        let is_run =
            |update: &Update| matches!(update.kind.as_str(), "update" | "refresh" | "destroy");
        let before = earlier.iter().find(|update| is_run(update)).map(|update| &update.config);
        let is_first = earlier.len() as u64 + 1 == self.version;
        if !is_run(self) || (before.is_none() && !is_first) {
            return Vec::new();
        }
        let before = before.cloned().unwrap_or_default();
        let settings = [&before, &self.config].map(decode_recorded);
        let keys =
            self.config.keys().chain(before.keys().filter(|key| !self.config.contains_key(*key)));
        let change = |key: &String| {
            let [old, new] = settings.each_ref().map(|settings| match settings.0.get(key) {
                None => "(not set)".to_owned(),
                Some(setting) if setting.is_secret() => MASK.to_owned(),
                Some(setting) => setting.reveal_text(),
            });
            format!("{key}: {old} → {new}")
        };
        keys.filter(|key| before.get(*key) != self.config.get(*key)).map(change).collect()
    }

    fn list(&self, key: &str) -> Vec<String> {
        let list = self.environment.get(key).and_then(|text| serde_json::from_str(text).ok());
        list.unwrap_or_default()
    }
}
