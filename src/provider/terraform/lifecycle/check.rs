//! Validation, automatic names and diffs.

use super::Calls;
use super::changes::{Sides, changes};
use crate::model::{ChangeKind, Error, PropertyChange, PropertyMap, PropertyPath, Result, Value};
use crate::provider::terraform::client::Method;
use crate::provider::terraform::convert::{DEFAULTS, mark_sensitive};
use crate::provider::terraform::values::{Datum, Field};
use crate::provider::{Autonaming, CheckFailure, CheckRequest, Checked, Diff, DiffRequest};

const LONGEST_NAME: usize = 255;
/// The key of an object in a bucket is the resource's name as it stands.
const OBJECT_KEY: &str = "key";

impl Calls<'_> {
    pub async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let given = mark_sensitive(self.kind.object(), request.news);
        let is_unset = |field: &&Field| given.get(&field.property).is_none_or(Value::is_null);
        let unnamed = self.kind.auto_named().filter(is_unset);
        let mut name = PropertyMap::new();
        if let Some(field) = unnamed {
            name.extend(automatic_name(field, &request)?.map(|it| (field.property.clone(), it)));
        }
        // Pulumi's own builds have defaults that the provider lacks. Losing one, such as the
        // description of a security group, could replace the object.
        let earlier = (defaults_of(request.olds))
            .filter_map(|key| self.kind.object().property(key))
            .filter(|field| field.is_input() && is_unset(field) && Some(*field) != unnamed)
            .filter_map(|field| request.olds.get_key_value(&field.property));
        let mut all = name.clone();
        all.extend(earlier.map(|(key, value)| (key.clone(), value.clone())));

        // The program may now say the same in another way, such as `namePrefix` for a name.
        let mut choices = vec![all, name];
        choices.extend((!unnamed.is_some_and(|field| field.required)).then(PropertyMap::new));
        choices.dedup();
        let mut checked = Checked { inputs: PropertyMap::new(), failures: Vec::new() };
        for defaults in choices {
            let has_earlier =
                defaults.keys().any(|key| unnamed.is_none_or(|it| it.property != *key));
            let mut inputs = given.clone();
            if !defaults.is_empty() {
                let keys = Vec::from_iter(defaults.keys().map(|key| key.as_str().into()));
                inputs.insert(DEFAULTS.into(), keys.into());
                inputs.extend(defaults);
            }
            checked = Checked { failures: self.failures_of(&inputs).await?, inputs };
            if !checked.failures.iter().any(|failure| has_earlier || is_conflict(failure)) {
                break;
            }
        }
        let is_made_up = |failure: &&mut CheckFailure| {
            unnamed.is_some_and(|field| field.property == failure.property)
                && checked.inputs.contains_key(&failure.property)
        };
        for failure in checked.failures.iter_mut().filter(is_made_up) {
            failure
                .reason
                .push_str(" (it was made from the resource's name: change that, or set it)");
        }
        Ok(checked)
    }

    async fn failures_of(&self, inputs: &PropertyMap) -> Result<Vec<CheckFailure>> {
        let config = self.encode(inputs);
        if !config.failures.is_empty() {
            return Ok(config.failures);
        }
        self.validate(Method::ValidateResource, &config.datum, false).await
    }

    pub async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff> {
        let prior = self.upgrade(request.id, request.old_outputs).await?;
        let config = self.encode(request.news);
        // Some providers read a file in order to plan. One that is gone fails only an update.
        let _ = config.files.write(self.launcher.directory()).await;
        let plan = self.plan(&prior, config.datum, request.ignore_changes).await?;
        let sides = Sides {
            prior: &prior.datum,
            planned: &plan.planned.datum,
            old_config: &self.encode(request.old_inputs).datum,
            config: &plan.config,
        };
        let changes = changes(&self.kind.ty, sides, &plan.forcing);
        let mut changes = outside_secrets(changes, [request.news, request.old_inputs]);
        if changes.is_empty() {
            changes.extend(newly_secret(&request));
        }
        Ok(Diff {
            changed: Some(!changes.is_empty()),
            changes,
            delete_before_replace: !plan.forcing.is_empty()
                && self.keeps_its_name(request.news, sides),
        })
    }

    /// Whether a replacement would have the old object's name. Made first, it would collide with
    /// the old one, or overwrite it and then be deleted in its place.
    fn keeps_its_name(&self, inputs: &PropertyMap, sides: Sides<'_>) -> bool {
        let kept = |name: &dyn Fn(&Datum) -> &Datum| {
            !name(sides.config).is_blank() && name(sides.config) == name(sides.prior)
        };
        match self.kind.auto_named() {
            Some(field) => {
                let is_random = field.name != OBJECT_KEY
                    && defaults_of(inputs).any(|key| key == field.property);
                !is_random && kept(&|s| s.get(&field.name))
            }
            None => kept(&|s| s.get("filename")) || kept(&|s| s.get("metadata").at(0).get("name")),
        }
    }
}

/// The inputs that the program did not give.
fn defaults_of(inputs: &PropertyMap) -> impl Iterator<Item = &str> {
    inputs.get(DEFAULTS).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// Ends each path where it would enter a secret, whose keys are secret too.
fn outside_secrets(
    mut changes: Vec<PropertyChange>,
    inputs: [&PropertyMap; 2],
) -> Vec<PropertyChange> {
    for change in &mut changes {
        let mut parents =
            (1..change.path.0.len()).map(|end| PropertyPath(change.path.0[..end].to_vec()));
        let is_secret = |path: &PropertyPath| {
            inputs.iter().any(|map| path.get(map).is_some_and(Value::is_secret))
        };
        if let Some(secret) = parents.find(is_secret) {
            (change.path, change.kind) = (secret, ChangeKind::Update);
        }
    }
    changes.dedup_by(|later, first| {
        let repeats = later.path == first.path;
        first.forces_replace |= repeats && later.forces_replace;
        repeats
    });
    changes
}

/// Inputs that have become secret while their outputs are in the clear. The update that follows
/// changes nothing in the cloud, and saves them encrypted.
fn newly_secret(request: &DiffRequest<'_>) -> impl Iterator<Item = PropertyChange> {
    let exposed = move |(key, input): &(&String, &Value)| {
        input.contains_secret()
            && !request.old_inputs.get(*key).is_some_and(Value::contains_secret)
            && request.old_outputs.get(*key).is_some_and(|output| !output.contains_secret())
    };
    request.news.iter().filter(exposed).map(|(key, _)| PropertyChange {
        path: PropertyPath::key(key),
        kind: ChangeKind::Update,
        forces_replace: false,
        input_diff: true,
    })
}

/// `None` leaves the name to the provider.
fn automatic_name(field: &Field, request: &CheckRequest<'_>) -> Result<Option<Value>> {
    if let Some(old) = request.olds.get(&field.property).filter(|old| !old.is_null()) {
        return Ok(Some(old.clone()));
    }
    let mut name = match request.autonaming {
        _ if field.name == OBJECT_KEY => return Ok(Some(request.urn.name().into())),
        Some(Autonaming::Enforce(name)) => return Ok(Some(name.as_str().into())),
        Some(Autonaming::Disable) => return Ok(None),
        Some(Autonaming::Propose(name)) => name.clone(),
        None => format!("{}-{}", request.urn.name(), &hex::encode(request.seed.0)[..7]),
    };
    // Buckets and identifiers become parts of host names.
    if !field.name.ends_with("name") {
        name.make_ascii_lowercase();
    }
    if name.len() > LONGEST_NAME {
        return Err(Error::other(format!(
            "the automatic name is longer than {LONGEST_NAME} bytes"
        ))
        .with_hint(format!("shorten the resource's name, or set {}", field.property)));
    }
    Ok(Some(name.into()))
}

/// The protocol has no code for it, but the libraries that providers are built with agree on words.
fn is_conflict(failure: &CheckFailure) -> bool {
    let reason = failure.reason.to_lowercase();
    reason.contains("conflict") || reason.contains("combination")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Seed, Urn};
    use crate::provider::terraform::values::Type;

    #[test]
    fn changes_inside_a_secret_are_one_change_of_it() {
        let change = |path: &str, kind, forces_replace| PropertyChange {
            path: path.parse().unwrap(),
            kind,
            forces_replace,
            input_diff: false,
        };
        let inputs = PropertyMap::from([("data".into(), Value::secret(PropertyMap::new()))]);
        let open = change("tags.a", ChangeKind::Add, false);
        let found = vec![
            change("data.a", ChangeKind::Add, false),
            change("data.b", ChangeKind::Delete, true),
            open.clone(),
        ];
        assert_eq!(
            outside_secrets(found, [&inputs; 2]),
            [change("data", ChangeKind::Update, true), open]
        );
    }

    #[test]
    fn a_name_comes_from_the_old_one_the_policy_or_the_seed() {
        let (urn, seed) = (Urn::new("dev", "shop", "x:index:Y", "Web"), Seed([0xab; 32]));
        let name = |field: &str, olds: &PropertyMap, autonaming: Option<&Autonaming>| {
            let request = CheckRequest { urn: &urn, olds, news: olds, seed: &seed, autonaming };
            automatic_name(&Field::new(field, Type::String), &request).unwrap()
        };
        let (none, old) = (PropertyMap::new(), PropertyMap::from([("name".into(), "old".into())]));
        let enforced = Autonaming::Enforce("Fixed".into());
        assert_eq!(name("name", &none, None), Some("Web-abababa".into()));
        assert_eq!(name("bucket", &none, None), Some("web-abababa".into()));
        assert_eq!(name("bucket", &none, Some(&enforced)), Some("Fixed".into()));
        assert_eq!(name("key", &none, Some(&enforced)), Some("Web".into()));
        assert_eq!(name("name", &old, Some(&enforced)), Some("old".into()));
        assert_eq!(name("name", &none, Some(&Autonaming::Disable)), None);
    }
}
