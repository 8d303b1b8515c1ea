//! For each drifted value, the edits that keep it, or why it has none.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::patched_file::Original;
use super::{DriftReport, DriftedProperty, DriftedResource};
use crate::automation::Position;
use crate::diff::{self, text_holds};
use crate::model::{Config, Error, Plan, PropertyMap, PropertyPath, Result, Segment, Value};
use crate::project::parse_key;
use crate::rewrite::{COMPUTED, Declaration, Edit, Program, Rewrite};

pub const SECRET: &str = "it is a secret";

pub struct Remedy<'r> {
    pub resource: &'r DriftedResource,
    pub property: &'r DriftedProperty,
    pub position: Option<Position>,
    /// Config keys are in full here.
    pub edits: Result<Vec<Edit>, String>,
    shared: Option<(String, usize)>,
}

/// A file of the program, and its text if that is in a language that can be rewritten.
pub type SourceFile = (Original, Option<Program>);

pub struct Finder<'r> {
    pub report: &'r DriftReport,
    pub project: &'r Path,
    pub project_name: &'r str,
    /// With its secrets still encrypted.
    pub config: &'r Config,
    pub files: BTreeMap<PathBuf, Result<SourceFile>>,
}

impl<'r> Finder<'r> {
    pub fn remedies(
        &mut self,
        resources: impl Iterator<Item = &'r DriftedResource>,
    ) -> Vec<Remedy<'r>> {
        let mut remedies: Vec<_> =
            resources.flat_map(|resource| self.remedies_for(resource)).collect();
        refuse_what_others_share(&mut remedies, &self.report.update);
        remedies
    }

    fn remedies_for(&mut self, resource: &'r DriftedResource) -> Vec<Remedy<'r>> {
        let step = self.report.update.get(&resource.urn.clone().into());
        let record = step.and_then(|step| step.new.as_ref());
        let position = record
            .map_or(Err(Error::other("the code no longer declares it")), |it| Position::of(it));
        let rewrites = position.clone().and_then(|position| self.rewrites(resource, &position));
        let remedy = |property: &'r DriftedProperty| {
            let mut shared = None;
            let mut edits = match &rewrites {
                _ if property.cloud.is_secret() || property.code.is_secret() => {
                    Err(SECRET.to_owned())
                }
                Ok(rewrites) => self.edits_for(property, rewrites, &mut shared),
                Err(error) => Err(error.message().to_owned()),
            };
            if edits.as_ref().is_err_and(|why| why == COMPUTED)
                && let Ok(position) = &position
                && let Some((edit, uses)) = self.config_by_value(property, position)
            {
                edits = Ok(vec![edit]);
                shared = Some(uses);
            }
            Remedy { resource, property, position: position.clone().ok(), edits, shared }
        };
        resource.properties.iter().filter(|it| it.is_undone).map(remedy).collect()
    }

    fn rewrites(
        &mut self,
        resource: &DriftedResource,
        position: &Position,
    ) -> Result<Vec<Rewrite>> {
        let project = self.project;
        let file = self.files.entry(position.file.clone()).or_insert_with(|| {
            let original = Original::read(&project.join(&position.file), project)?;
            let program = Program::parse(&original.name, original.text())?;
            Ok((original, program))
        });
        let key = resource.urn.clone().into();
        let given = self.report.update.get(&key).and_then(|step| step.given_inputs());
        let sides = self.report.refresh.get(&key).and_then(|step| diff::recorded_and_live(step));
        let (Some(program), Some(given), Some(sides)) =
            (&file.as_ref().map_err(Clone::clone)?.1, given, sides)
        else {
            return Err(Error::other(COMPUTED));
        };
        let declaration =
            Declaration { line: position.line, type_token: resource.urn.type_token() };
        Ok(program.rewrites(&declaration, given, &wanted(given, resource, &sides)))
    }

    fn edits_for(
        &self,
        property: &DriftedProperty,
        rewrites: &[Rewrite],
        shared: &mut Option<(String, usize)>,
    ) -> Result<Vec<Edit>, String> {
        let mut edits = Vec::new();
        for rewrite in rewrites.iter().filter(|it| it.path.overlaps(&property.path)) {
            *shared = shared.take().or(rewrite.shared.clone());
            for edit in rewrite.edits.clone()? {
                edits.push(self.checked(edit).ok_or(COMPUTED)?);
            }
        }
        if edits.is_empty() { Err(COMPUTED.to_owned()) } else { Ok(edits) }
    }

    /// A config key counts only if it has the very value that the resource got.
    fn checked(&self, edit: Edit) -> Option<Edit> {
        let Edit::Config { key, below, old, new } = edit else { return Some(edit) };
        let key = parse_key(&key, self.project_name).ok()?;
        let whole = PropertyMap::from([(key.clone(), self.config.get(&key)?.0.clone())]);
        let path = PropertyPath([&[Segment::Key(key.clone())], &below[..]].concat());
        let value = path.get(&whole).filter(|value| !value.contains_secret())?;
        let is_same = value.scalar_texts() == old.scalar_texts() && !new.is_null();
        is_same.then_some(Edit::Config { key, below, old, new })
    }

    /// For a value that was not followed to its source: the one key that has it and that the file names.
    /// Also how many inputs of the stack hold that value.
    fn config_by_value(
        &self,
        property: &DriftedProperty,
        at: &Position,
    ) -> Option<(Edit, (String, usize))> {
        let text = property.code.as_str().filter(|text| text.len() > 3)?;
        let (source, _) = self.files.get(&at.file)?.as_ref().ok()?;
        let mut keys = self.config.iter().filter(|(key, value)| {
            let name = key.rsplit(':').next().unwrap_or(key);
            value.0.as_str() == Some(text) && source.text().contains(&format!("\"{name}\""))
        });
        let (key, _) =
            keys.next().filter(|_| keys.next().is_none() && !property.cloud.is_null())?;
        let inputs = self
            .report
            .update
            .steps()
            .filter_map(|step| step.given_inputs())
            .flat_map(PropertyMap::values);
        let uses = inputs.flat_map(Value::scalar_texts).filter(|it| text_holds(it, text)).count();
        let (old, new) = (property.code.clone(), property.cloud.clone());
        Some((Edit::Config { key: key.clone(), below: Vec::new(), old, new }, (key.clone(), uses)))
    }
}

/// The inputs that leave the cloud as it is, but for secrets.
fn wanted(
    given: &PropertyMap,
    resource: &DriftedResource,
    [state, cloud]: &[PropertyMap; 2],
) -> PropertyMap {
    let mut wanted = given.clone();
    let is_open =
        |it: &&DriftedProperty| it.is_undone && !it.cloud.is_secret() && !it.code.is_secret();
    for property in resource.properties.iter().filter(is_open) {
        // A provider may keep a list in another order than the code has it. Then it is taken whole.
        let segments = &property.path.0;
        let lists = (1..segments.len()).filter(|at| matches!(segments[*at], Segment::Index(_)));
        let mut lists = lists.map(|at| PropertyPath(segments[..at].to_vec()));
        let is_as_recorded = |list: &PropertyPath| {
            list.get(given)
                .zip(list.get(state))
                .is_some_and(|(given, recorded)| is_part_of(given, recorded))
        };
        let path = lists.find(|list| !is_as_recorded(list)).unwrap_or(property.path.clone());
        let live = path.get(cloud);
        if !live.is_some_and(Value::contains_secret)
            && !path.get(given).is_some_and(Value::contains_secret)
        {
            diff::put(&mut wanted, &path, live);
        }
    }
    wanted
}

/// A provider fills in defaults.
fn is_part_of(given: &Value, recorded: &Value) -> bool {
    match (given, recorded) {
        (Value::Array(given), Value::Array(recorded)) => {
            given.len() == recorded.len()
                && given.iter().zip(recorded).all(|(a, b)| is_part_of(a, b))
        }
        (Value::Object(given), Value::Object(recorded)) => given
            .iter()
            .all(|(key, value)| is_part_of(value, recorded.get(key).unwrap_or(&Value::Null))),
        _ => given.same_as(recorded),
    }
}

/// An edit must not change a resource that has not drifted just so, as it would in a loop or a variable.
fn refuse_what_others_share(remedies: &mut [Remedy], update: &Plan) {
    let mut declared: HashMap<Position, usize> = HashMap::new();
    let records = update.steps().filter_map(|step| step.new.as_ref());
    for position in records.filter(|it| it.is_cloud_object()).filter_map(|it| Position::of(it).ok())
    {
        *declared.entry(position).or_default() += 1;
    }
    // By the text of each remedy's edits: how often each place asks for them.
    let mut asking: HashMap<String, HashMap<(Position, PropertyPath), usize>> = HashMap::new();
    let text_of = |remedy: &Remedy| format!("{:?}", remedy.edits);
    for remedy in remedies.iter().filter(|it| it.edits.is_ok()) {
        let Some(position) = remedy.position.clone() else { continue };
        *asking
            .entry(text_of(remedy))
            .or_default()
            .entry((position, remedy.property.path.clone()))
            .or_default() += 1;
    }
    for remedy in remedies {
        let Some(places) = asking.get(&text_of(remedy)) else { continue };
        if places
            .iter()
            .any(|((position, _), count)| declared.get(position).is_some_and(|all| all > count))
        {
            remedy.edits = Err("other resources are declared there too".to_owned());
        } else if let Some((name, _)) =
            remedy.shared.as_ref().filter(|(_, uses)| *uses > places.len())
        {
            remedy.edits = Err(format!("it comes from {name}, which is used elsewhere too"));
        }
    }
}
