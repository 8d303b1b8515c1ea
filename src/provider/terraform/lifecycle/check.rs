//! Validation, automatic names and diffs.

use super::Calls;
use super::changes::{Sides, changes};
use crate::model::{ChangeKind, Error, PropertyChange, PropertyMap, PropertyPath, Result, Value};
use crate::provider::terraform::client::Method;
use crate::provider::terraform::convert::{DEFAULTS, mark_sensitive};
use crate::provider::terraform::values::{Datum, Field};
use crate::provider::{Autonaming, CheckFailure, CheckRequest, Checked, Diff, DiffRequest};

const LONGEST_NAME: usize = 255;

impl Calls<'_> {
    pub async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let given = mark_sensitive(self.kind.object(), request.news);
        let unnamed = |field: &&Field| given.get(&field.property).is_none_or(Value::is_null);
        if let Some(field) = self.kind.auto_named().filter(unnamed)
            && let Some(name) = automatic_name(field, &request)?
        {
            let mut inputs = given.clone();
            inputs.insert(field.property.clone(), name);
            inputs.insert(DEFAULTS.into(), vec![field.property.as_str().into()].into());
            let failures = self.failures_of(&inputs).await?;
            // The program may have asked for a name in another way, such as `namePrefix`.
            if field.required || !failures.iter().any(is_conflict) {
                return Ok(Checked { inputs, failures });
            }
        }
        Ok(Checked { failures: self.failures_of(&given).await?, inputs: given })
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
        let plan =
            self.plan(&prior, self.encode(request.news).datum, request.ignore_changes).await?;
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
                let defaults = inputs.get(DEFAULTS).and_then(Value::as_array).unwrap_or_default();
                !defaults.contains(&field.property.as_str().into()) && kept(&|s| s.get(&field.name))
            }
            None => kept(&|s| s.get("filename")) || kept(&|s| s.get("metadata").at(0).get("name")),
        }
    }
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
        assert_eq!(name("name", &old, Some(&enforced)), Some("old".into()));
        assert_eq!(name("name", &none, Some(&Autonaming::Disable)), None);
    }
}
