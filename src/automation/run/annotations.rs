//! What a reviewer is told beside a preview's steps: renames, the config behind a change, and whether
//! the stack is production.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Request;
use crate::automation::Stack;
use crate::automation::stack::config::decode_recorded;
use crate::blocking;
use crate::codegen::alias::{Former, alias};
use crate::diff::{self, ConfigLeaf, Pair};
use crate::model::{
    Action, Config, Diagnostic, Event, EventSink, Plan, PropertyMap, Rename, Severity, Urn, Value,
};
use crate::policy::RiskRules;
use crate::project::Origin;

/// Each is looked for in every changed input.
const MOST_CONFIG_VALUES: usize = 256;

/// What a run has read from its project.
#[derive(Clone, Default)]
pub(super) struct Surroundings {
    pub config: Config,
    pub origins: BTreeMap<String, Vec<Origin>>,
    pub risks: Arc<RiskRules>,
    pub runtime: String,
}

pub(super) async fn annotate(
    mut plan: Plan,
    stack: &Stack,
    request: &Request,
    read: Surroundings,
    events: &EventSink,
) -> Plan {
    let warn = |message: String| {
        events(Event::Diagnostic(Diagnostic::new(Severity::Warning, None, message)))
    };
    for warning in request.rollback.iter().flat_map(|it| it.warnings(&plan, &read.risks)) {
        warn(warning);
    }
    for (urn, _) in &request.options.adopt {
        if !plan.get(&urn.clone().into()).is_some_and(|step| step.action == Action::Import) {
            warn(format!("nothing is adopted for {urn}, which this run would not create"));
        }
    }
    if !plan.has_changes() || request.assumed.is_some() {
        return plan;
    }

    let changes_inputs =
        plan.steps().any(|it| it.is_change() && it.old.is_some() && it.new.is_some());
    let deployed = async {
        if changes_inputs && !read.config.is_empty() { deployed_config(stack).await } else { None }
    };
    let (is_production, deployed) = tokio::join!(stack.is_production(), deployed);
    // A stack whose tags cannot be read may be production.
    plan.is_production = is_production.unwrap_or(true);
    let plan = blocking::run(move || {
        plan.config_causes = diff::config_causes(&plan, &config_leaves(&read, deployed.as_ref()));
        plan.renames = renames(&plan, &read.runtime);
        plan
    })
    .await;
    for finding in plan.renames.iter().filter_map(Rename::finding) {
        events(Event::Finding(finding));
    }
    plan
}

/// That of the stack file, with its secrets still encrypted.
async fn deployed_config(stack: &Stack) -> Option<Config> {
    let update = stack.store().history().last_deployed().await.ok()??;
    Some(decode_recorded(&update.config).to_config())
}

/// The history knows only the stack file, so a value from anywhere else may always have changed.
fn config_leaves(read: &Surroundings, deployed: Option<&Config>) -> Vec<ConfigLeaf> {
    let mut found = Vec::new();
    for (key, value) in &read.config {
        let origins = read.origins.get(key).map_or(&[][..], Vec::as_slice);
        let origin = origins.iter().map(Origin::to_string).collect::<Vec<_>>().join(", ");
        let has_changed = deployed.is_some() && origins == [Origin::StackFile];
        let entry = |value: &Value| PropertyMap::from([(String::from("value"), value.clone())]);
        let before = deployed.and_then(|it| it.get(key)).map(|it| entry(&it.0)).unwrap_or_default();
        for leaf in diff::leaves(&before, &entry(&value.0)) {
            let below = leaf.path.to_string();
            let key = format!("{key}{}", below.trim_start_matches("value"));
            let before = leaf.old.and_then(|old| old.scalar_texts().pop());
            let texts = leaf.new.map(Value::scalar_texts).unwrap_or_default();
            let leaf = |text| ConfigLeaf {
                key: key.clone(),
                origin: origin.clone(),
                text,
                before: before.clone(),
                has_changed,
            };
            found.extend(texts.into_iter().filter(|text| !text.is_empty()).map(leaf));
        }
    }
    found.sort_by_key(|leaf| leaf.before.is_none());
    found.truncate(MOST_CONFIG_VALUES);
    found
}

fn renames(plan: &Plan, runtime: &str) -> Vec<Rename> {
    // By their new URNs: the old ones, and the outermost parent that is renamed too.
    let mut renamed: HashMap<&Urn, (&Urn, &Urn)> = HashMap::new();
    let mut renames = Vec::new();
    for Pair { old, new } in diff::renames(plan) {
        let parent = new.parent.as_ref().and_then(|parent| Some((parent, *renamed.get(parent)?)));
        let parent = parent.filter(|(_, (was, _))| old.parent.as_ref() == Some(was));
        let head = parent.map_or(&new.urn, |(_, (_, head))| head);
        renamed.insert(&new.urn, (&old.urn, head));

        // A child inherits its parent's alias, in a name that starts with its parent's too.
        let inherited =
            parent.map(|(now, (was, _))| match new.urn.name().strip_prefix(now.name()) {
                Some(rest) => format!("{}{rest}", was.name()),
                None => new.urn.name().to_owned(),
            });
        let has_moved = parent.is_none() && old.urn.qualified_type() != new.urn.qualified_type();
        let former = Former {
            urn: &old.urn,
            name: Some(old.urn.name()).filter(|name| *name != new.urn.name()),
            parent: has_moved.then(|| old.parent.as_ref().filter(|it| !it.is_root_stack())),
        };
        let needs_own = inherited.as_deref() != Some(old.urn.name());
        let alias = needs_own.then(|| alias(runtime, &former));
        renames.push(Rename {
            from: old.urn.clone(),
            to: new.urn.clone(),
            head: head.clone(),
            alias,
        });
    }
    renames
}
