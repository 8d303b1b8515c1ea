//! Follows a change to the config key that it comes from. No SDK says that, so it goes by values.

use super::why::deciding_paths;
use super::{leaves, text_holds};
use crate::model::{ConfigCause, Plan, Step, Value};

/// For one step, no more leaves than this are looked at.
const MOST_SEARCHED: usize = 64;

/// One value of a stack's config that may have changed.
pub struct ConfigLeaf {
    /// The key, and the path below it.
    pub key: String,
    pub origin: String,
    /// It may be a secret's.
    pub text: String,
    /// What it was in the last update, if the history says.
    pub before: Option<String>,
    /// Whether the history shows that it is new or different.
    pub has_changed: bool,
}

impl ConfigLeaf {
    /// A short value may agree by chance.
    fn origin_in_words(&self) -> String {
        if self.has_changed || self.text.len() > 3 {
            self.origin.clone()
        } else {
            format!("{}; a guess", self.origin)
        }
    }

    /// Whether an input's change from `was` to `now` brings this value in.
    fn accounts_for(&self, was: &[String], now: &[String]) -> bool {
        let is_swapped = |before: &String| {
            was.iter()
                .zip(now)
                .any(|(was, now)| was != now && was.replace(before, &self.text) == *now)
        };
        if self.before.as_ref().is_some_and(is_swapped) {
            return true;
        }
        // Half of all flags agree by chance.
        let is_flag = matches!(self.text.as_str(), "true" | "false");
        let is_in = |texts: &[String]| texts.iter().any(|text| text_holds(text, &self.text));
        !is_flag && is_in(now) && !is_in(was)
    }
}

pub fn config_causes(plan: &Plan, config: &[ConfigLeaf]) -> Vec<ConfigCause> {
    plan.steps().filter(|step| step.is_change()).filter_map(|step| cause_of(step, config)).collect()
}

fn cause_of(step: &Step, config: &[ConfigLeaf]) -> Option<ConfigCause> {
    let (old, new) = step.old.as_ref().zip(step.new.as_ref())?;
    let deciding = deciding_paths(step);
    let texts = |side: Option<&Value>| side.map(Value::scalar_texts).unwrap_or_default();
    let changed = leaves(&old.inputs, &new.inputs).into_iter().take(MOST_SEARCHED);
    for leaf in changed.filter(|leaf| deciding.iter().any(|path| path.overlaps(&leaf.path))) {
        let (was, now) = (texts(leaf.old), texts(leaf.new));
        let fitting = config.iter().filter(|it| it.accounts_for(&was, &now));
        if let Some(found) = fitting.max_by_key(|it| (it.before.is_some(), it.text.len())) {
            return Some(ConfigCause {
                urn: step.urn().clone(),
                input: leaf.path.root_key()?.to_owned(),
                key: found.key.clone(),
                origin: found.origin_in_words(),
            });
        }
    }
    None
}
