//! Tells which steps lose data, open access or cause downtime. The rules are data: those of
//! `assets/risks.toml`, and a team's own.

mod rule;

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use self::rule::Rule;
use crate::input::{self, Limit};
use crate::model::{Action, Context, Error, ReplaceOrder, Resource, Result, Risk, RiskKind, Step};

const VERSION: u32 = 1;
const FILE_NAME: &str = "plumb-risks.toml";

static BUILT_IN: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    parse(include_str!("../../../assets/risks.toml")).expect("a test loads the rules")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    #[serde(default)]
    rule: Vec<Rule>,
}

#[derive(Default)]
pub struct RiskRules {
    /// They go before the built-in ones, the nearest file's first.
    own: Vec<Rule>,
}

impl RiskRules {
    /// With those in `project` and in each folder above it, up to the top of its repository.
    pub fn load(project: &Path) -> Result<Self> {
        let top = project.ancestors().find(|folder| folder.join(".git").exists());
        let top = top.unwrap_or(project);
        let mut own = Vec::new();
        for folder in project.ancestors().take_while(|folder| folder.starts_with(top)) {
            let path = folder.join(FILE_NAME);
            if let Some(text) = input::read_optional_text(&path, Limit::WRITTEN)? {
                own.extend(parse(&text).context(path.display())?);
            }
        }
        Ok(Self { own })
    }

    /// The gravest that a rule finds.
    pub fn risk_of(&self, step: &Step) -> Option<Risk> {
        let can_harm = matches!(step.action, Action::Create | Action::Update | Action::Import)
            || step.action.is_destructive();
        if !can_harm || !step.record()?.is_cloud_object() {
            return None;
        }
        let found = self.all().filter(|rule| rule.applies_to(step)).min_by_key(|rule| rule.risk);
        if let Some(rule) = found {
            return Some(Risk { kind: rule.risk, reason: rule.message.clone() });
        }
        if step.action == Action::Replace(ReplaceOrder::DeleteFirst) && deletes_its_object(step) {
            let reason = "it is gone until the new one is created".to_owned();
            return Some(Risk { kind: RiskKind::Downtime, reason });
        }
        None
    }

    /// Whether deleting it would lose data.
    pub fn holds_data(&self, record: &Resource) -> bool {
        self.all().any(|rule| rule.risk == RiskKind::DataLoss && rule.is_for_deleting(record))
    }

    fn all(&self) -> impl Iterator<Item = &Rule> {
        self.own.iter().chain(BUILT_IN.iter())
    }
}

/// In a preview, a cascade has marked its members as deleted already.
fn deletes_its_object(step: &Step) -> bool {
    let Some(old) = step.old.as_ref().filter(|_| step.action.is_destructive()) else {
        return false;
    };
    let is_gone = old.pending_replacement && step.cascade_root().is_none();
    !(old.retain_on_delete || old.external || is_gone || step.shared_with.is_some())
}

fn parse(text: &str) -> Result<Vec<Rule>> {
    let file: File =
        toml::from_str(text).map_err(|error| Error::other(error.to_string().trim_end()))?;
    if let Some(version) = file.version.filter(|version| *version != VERSION) {
        return Err(Error::other(format!("this plumb reads version {VERSION}, not {version}")));
    }
    for (index, rule) in file.rule.iter().enumerate() {
        rule.check().with_context(|| format!("rule {}", index + 1))?;
    }
    Ok(file.rule)
}

#[cfg(test)]
mod tests;
