//! What several views say about a resource, a step or a finding.

use indexmap::IndexMap;

use super::stored::inventory::flags;
use super::view::{Shared, Source};
use crate::console::dialogs::{Choice, Picker};
use crate::console::panes::diff::sign_role;
use crate::console::theme::text;
use crate::console::widgets::{Prose, words};
use crate::diff::{self, Diff, Folding, Sign};
use crate::model::{Action, Event, Resource, Severity, Step, Urn, Violation};

/// A finding or a policy's violation: what it is about, how grave it is, and its text.
pub fn finding(event: &Event) -> Option<(Option<&Urn>, Severity, String)> {
    match event {
        Event::Finding(finding) => {
            Some((Some(&finding.urn), Severity::Warning, finding.in_words()))
        }
        Event::Violation(Violation { urn, pack, policy, enforcement, message, .. }) => {
            let level = enforcement.as_str();
            let text = format!("policy {pack}/{policy}, {level}: {}", message.trim());
            Some((urn.as_ref(), enforcement.severity(), text))
        }
        _ => None,
    }
}

pub fn changed_properties(step: &Step, stack: &Shared) -> String {
    if matches!(step.action, Action::Create | Action::Delete | Action::Same) {
        return String::new();
    }
    let paths: Vec<_> = diff::changed_paths(step).iter().map(ToString::to_string).collect();
    let mut parts = diff::amendments(step);
    if !paths.is_empty() {
        parts.insert(0, words::some_of(paths.iter().map(String::as_str)));
    }
    stack.masked(&parts.join(", "))
}

/// A diff without its context, for a dialog.
pub fn changed_rows(diff: &Diff) -> Prose {
    let mut prose = Prose::default();
    for row in diff.rows(&Folding::default()).iter().filter(|row| row.sign != Sign::Same) {
        let role = sign_role(row.sign);
        let text_role = if row.is_change { role } else { "muted" };
        prose.item((format!("  {} ", row.sign.symbol()), role), row.text(), text_role);
    }
    prose
}

/// A record's identity and options.
pub fn facts(record: &Resource, stack: &Shared) -> Prose {
    let names = |urns: &[Urn]| words::some_of(urns.iter().map(Urn::name));
    let position = record.source_position.as_deref().unwrap_or_default();
    let parent = record.parent.as_ref().filter(|urn| !urn.is_root_stack());
    let provider = record.provider.as_ref().map(|provider| &provider.urn);
    let provider = provider.filter(|urn| !urn.is_default_provider());
    let fields = [
        ("id", stack.masked(&record.id)),
        ("flags", flags(record)),
        ("source", position.trim_start_matches("project:///").replace(['#', ','], ":")),
        ("modified", record.modified.map(words::moment).unwrap_or_default()),
        ("parent", parent.map_or("", Urn::name).to_owned()),
        ("provider", provider.map_or("", Urn::name).to_owned()),
        ("needs", names(&record.dependencies)),
    ];
    let options = [
        ("ignoreChanges", record.ignore_changes.join(", ")),
        ("replaceOnChanges", record.replace_on_changes.join(", ")),
        ("additionalSecretOutputs", record.additional_secret_outputs.join(", ")),
        ("hideDiffs", record.hide_diff.join(", ")),
        ("deletedWith", names(record.deleted_with.as_slice())),
        ("replaceWith", names(&record.replace_with)),
        ("aliases", names(&record.aliases)),
        ("import", stack.masked(record.import_id.as_deref().unwrap_or_default())),
        ("customTimeouts", timeouts(record)),
    ];

    let mut prose = Prose::default();
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        prose.field(name, value);
    }
    for (name, value) in options.iter().filter(|(_, value)| !value.is_empty()) {
        prose.field("option", format!("{name}: {value}"));
    }
    for error in &record.init_errors {
        prose.item(("✗ ", "error"), stack.masked(error), "error");
    }
    prose
}

fn timeouts(record: &Resource) -> String {
    let custom = &record.custom_timeouts;
    let all = [("create", custom.create), ("update", custom.update), ("delete", custom.delete)];
    let set = all.iter().filter(|(_, seconds)| *seconds > 0.0);
    set.map(|(op, seconds)| format!("{op} {seconds}s")).collect::<Vec<_>>().join(", ")
}

/// Offers every true dependency and dependent, including those that the graph leaves out.
pub fn links(record: &Resource, source: Source) -> Picker {
    let mut links = IndexMap::new();
    for urn in record.needs() {
        links.entry(urn).or_insert_with(|| format!("← {}", relation(record, urn)[0]));
    }
    for other in source.records() {
        if other.needs().any(|urn| *urn == record.urn) {
            links.insert(&other.urn, format!("→ {}", relation(other, &record.urn)[1]));
        }
    }
    let choices = links.into_iter().map(|(urn, how)| {
        let detail = format!("{}  {}", text::pad(&how, 30), urn.type_token());
        Choice::new(urn.name(), detail, source.link_to(urn.clone()))
    });
    Picker::new(format!("Linked to {}", record.urn.name()), choices.collect())
}

/// How `user` refers to `used`: seen from the user, and from the used.
fn relation(user: &Resource, used: &Urn) -> [String; 2] {
    let properties = user.property_dependencies.iter().filter(|(_, urns)| urns.contains(used));
    let properties: Vec<_> = properties.map(|(name, _)| name.as_str()).collect();
    if !properties.is_empty() {
        let properties = words::some_of(properties.into_iter());
        [format!("feeds {properties}"), format!("uses it for {properties}")]
    } else if user.parent.as_ref() == Some(used) {
        ["parent", "child"].map(String::from)
    } else if user.provider.as_ref().is_some_and(|provider| provider.urn == *used) {
        ["provider", "is managed by it"].map(String::from)
    } else {
        ["dependency", "depends on it"].map(String::from)
    }
}
