//! What a step changes in the state alone: a name, a parent, an option, what is secret, and the
//! stack's outputs.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use super::{Action, PropertyMap, PropertyPath, ProviderRef, Resource, Segment, Step, Urn, Value};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Amendment {
    /// A resource option under the name that programs give it, or the `name` or `type`.
    Option { name: &'static str, old: Value, new: Value },
    /// An input becomes secret, or stops being so.
    Secrecy { path: PropertyPath, is_secret: bool },
    /// A stack output is added, changed or removed.
    Output(String),
}

impl Step {
    /// What the step changes without its provider. An [`Action::Amend`] changes nothing else.
    pub fn amendments(&self) -> Vec<Amendment> {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return Vec::new() };
        let takes_what_it_finds =
            matches!(self.action, Action::Refresh(_) | Action::Import | Action::Read);
        if Arc::ptr_eq(old, new) || takes_what_it_finds {
            return Vec::new();
        }
        Amendment::between(old, new)
    }
}

impl Amendment {
    pub(crate) fn between(old: &Resource, new: &Resource) -> Vec<Self> {
        if new.urn.is_root_stack() {
            let changed = changed_keys(&old.outputs, &new.outputs);
            return changed.into_iter().cloned().map(Self::Output).collect();
        }
        let mut amendments = Self::of_options(old, new);
        compare_secrecy(&PropertyPath::default(), &old.inputs, &new.inputs, &mut amendments);
        amendments
    }

    pub(crate) fn of_options(old: &Resource, new: &Resource) -> Vec<Self> {
        let mut options = Options { old, new, changed: Vec::new() };
        options.compare_all();
        options.changed
    }
}

/// The keys whose values differ, or may once they are known.
pub(crate) fn changed_keys<'m>(old: &'m PropertyMap, new: &'m PropertyMap) -> BTreeSet<&'m String> {
    let differs = |key: &&String| {
        let [old, new] = [old, new].map(|map| map.get(key).unwrap_or(&Value::Null));
        !old.same_as(new)
    };
    old.keys().chain(new.keys()).filter(differs).collect()
}

struct Options<'r> {
    old: &'r Resource,
    new: &'r Resource,
    changed: Vec<Amendment>,
}

impl Options<'_> {
    /// `import` is not among them: it says how the record came to be, and not what becomes of it.
    fn compare_all(&mut self) {
        let Self { old, new, .. } = *self;
        let urn = |urn: Option<&Urn>| urn.map(|urn| urn.as_str().into()).unwrap_or_default();
        let parent = |it: &Option<Urn>| urn(it.as_ref().filter(|it| !it.is_root_stack()));
        // A default provider's name follows the version of its package.
        let provider = |it: &Option<ProviderRef>| {
            urn(it.as_ref().map(|it| &it.urn).filter(|it| !it.is_default_provider()))
        };
        self.compare("name", |it| &it.urn, |it| it.name().into());
        self.compare("type", |it| &it.urn, |it| it.qualified_type().into());
        self.compare("parent", |it| &it.parent, parent);
        self.compare("provider", |it| &it.provider, provider);
        self.compare("protect", |it| &it.protect, |it| (*it).into());
        self.compare("retainOnDelete", |it| &it.retain_on_delete, |it| (*it).into());
        self.compare("deletedWith", |it| &it.deleted_with, |it| urn(it.as_ref()));
        self.compare("replaceWith", |it| &it.replace_with, |it| set(it.iter().map(Urn::as_str)));
        self.note("replacementTrigger", [old, new].map(|it| it.replacement_trigger.clone()));
        self.compare("replaceOnChanges", |it| &it.replace_on_changes, |it| set(it));
        self.compare("ignoreChanges", |it| &it.ignore_changes, |it| set(it));
        self.compare("hideDiffs", |it| &it.hide_diff, |it| set(it));
        self.compare("additionalSecretOutputs", |it| &it.additional_secret_outputs, |it| set(it));
        self.compare("customTimeouts", |it| &it.custom_timeouts, as_stored);
        self.compare("hooks", |it| &it.resource_hooks, as_stored);
        if !depends_on_the_same(old, new) {
            self.note("dependsOn", [old, new].map(|it| set(explicit_dependencies(it))));
        }
    }

    /// Most fields are equal, and need not be made into values.
    fn compare<Field: PartialEq>(
        &mut self,
        name: &'static str,
        field: impl Fn(&Resource) -> &Field,
        value: impl Fn(&Field) -> Value,
    ) {
        let fields = [self.old, self.new].map(field);
        if fields[0] != fields[1] {
            self.note(name, fields.map(value));
        }
    }

    fn note(&mut self, name: &'static str, [old, new]: [Value; 2]) {
        if !old.same_as(&new) {
            self.changed.push(Amendment::Option { name, old, new });
        }
    }
}

/// SDKs send these lists in no fixed order.
fn set(items: impl IntoIterator<Item: AsRef<str>>) -> Value {
    let sorted: BTreeSet<String> = items.into_iter().map(|item| item.as_ref().into()).collect();
    if sorted.is_empty() {
        return Value::Null;
    }
    Value::Array(sorted.into_iter().map(Value::from).collect())
}

fn as_stored(option: &impl serde::Serialize) -> Value {
    serde_json::to_value(option).unwrap_or_default().into()
}

/// The dependencies that no input accounts for.
fn explicit_dependencies(record: &Resource) -> impl Iterator<Item = &str> {
    let implied: HashSet<_> = record.property_dependencies.values().flatten().collect();
    record.dependencies.iter().filter(move |urn| !implied.contains(urn)).map(Urn::as_str)
}

/// Whether `new` lacks a dependency that `old` has for no input's sake.
pub(crate) fn drops_a_dependency(old: &Resource, new: &Resource) -> bool {
    let kept: HashSet<_> = new.dependencies.iter().map(Urn::as_str).collect();
    explicit_dependencies(old).any(|urn| !kept.contains(urn))
}

fn depends_on_the_same(old: &Resource, new: &Resource) -> bool {
    old.dependencies == new.dependencies
        || !drops_a_dependency(old, new) && !drops_a_dependency(new, old)
}

fn compare_secrecy(
    path: &PropertyPath,
    old: &PropertyMap,
    new: &PropertyMap,
    found: &mut Vec<Amendment>,
) {
    for (key, new) in new {
        if let Some(old) = old.get(key) {
            compare_values(path.child(Segment::Key(key.clone())), old, new, found);
        }
    }
}

fn compare_values(path: PropertyPath, old: &Value, new: &Value, found: &mut Vec<Amendment>) {
    if !old.contains_secret() && !new.contains_secret() {
        return;
    }
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => compare_secrecy(&path, old, new, found),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare_values(path.child(Segment::Index(index)), old, new, found);
            }
        }
        // An SDK does not say whether an unknown value is secret.
        (_, Value::Unknown | Value::Null) | (Value::Null, _) => {}
        _ if is_marked(old) != is_marked(new) => {
            found.push(Amendment::Secrecy { path, is_secret: is_marked(new) });
        }
        _ => {}
    }
}

fn is_marked(value: &Value) -> bool {
    matches!(value, Value::Secret(secret) if secret.was_marked())
}

/// A few words, such as `no longer protected`. They hold names, and never a property's value.
impl fmt::Display for Amendment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, old, new) = match self {
            Self::Output(key) => return write!(f, "output {key}"),
            Self::Secrecy { path, is_secret: true } => return write!(f, "{path} becomes secret"),
            Self::Secrecy { path, .. } => return write!(f, "{path} is no longer secret"),
            Self::Option { name, old, new } => (*name, old, new),
        };
        let now = if new.as_bool() == Some(true) { "now" } else { "no longer" };
        let new_parent = new.as_str().and_then(|urn| urn.parse::<Urn>().ok());
        match (name, new_parent) {
            ("name", _) => write!(f, "was {}", old.as_str().unwrap_or_default()),
            ("type", _) => write!(f, "was of type {}", old.as_str().unwrap_or_default()),
            ("parent", Some(parent)) => write!(f, "now under {}", parent.name()),
            ("parent", None) => f.write_str("now without a parent"),
            ("protect", _) => write!(f, "{now} protected"),
            ("retainOnDelete", _) => write!(f, "{now} retained on delete"),
            _ if old.is_null() => write!(f, "{name} is set"),
            _ if new.is_null() => write!(f, "{name} is removed"),
            _ => write!(f, "{name} changes"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urn(name: &str) -> Urn {
        Urn::new("dev", "shop", "x:y:Z", name)
    }

    fn amendments(before: impl Fn(&mut Resource), after: impl Fn(&mut Resource)) -> Vec<String> {
        let mut old = Resource::new(urn("a"));
        let mut new = old.clone();
        before(&mut old);
        after(&mut new);
        Amendment::between(&old, &new).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn each_option_is_named() {
        let guarded = |record: &mut Resource| {
            record.protect = true;
            record.additional_secret_outputs = vec!["token".into()];
        };
        let moved = |record: &mut Resource| {
            record.urn = urn("b");
            record.parent = Some(urn("group"));
            record.retain_on_delete = true;
            record.custom_timeouts.delete = 60.0;
        };
        assert_eq!(
            amendments(guarded, moved),
            [
                "was a",
                "now under group",
                "no longer protected",
                "now retained on delete",
                "additionalSecretOutputs is removed",
                "customTimeouts changes",
            ]
        );
    }

    #[test]
    fn the_order_of_a_list_and_the_dependencies_of_inputs_are_no_change() {
        let before = |record: &mut Resource| record.ignore_changes = vec!["a".into(), "b".into()];
        let after = |record: &mut Resource| {
            record.ignore_changes = vec!["b".into(), "a".into()];
            record.dependencies = vec![urn("source")];
            record.property_dependencies = [("note".into(), vec![urn("source")])].into();
        };
        assert_eq!(amendments(before, after), [""; 0]);
        let explicit = |record: &mut Resource| record.dependencies = vec![urn("first")];
        assert_eq!(amendments(|_| {}, explicit), ["dependsOn is set"]);
    }

    #[test]
    fn a_change_of_secrecy_is_named_without_the_keys_inside_a_secret() {
        let login = || Value::Object([("user".into(), "admin".into())].into());
        let before = |record: &mut Resource| {
            record.inputs = [("a".into(), Value::secret(login())), ("b".into(), login())].into();
        };
        let after = |record: &mut Resource| {
            record.inputs = [("a".into(), login()), ("b".into(), Value::secret(login()))].into();
        };
        assert_eq!(amendments(before, after), ["a is no longer secret", "b becomes secret"]);
    }
}
