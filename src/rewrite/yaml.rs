//! Rewrites a YAML program.

use regex::Regex;
use serde_json::Value as Json;

use super::{COMPUTED, Change, Declaration, Edit, Found, splice_of};
use crate::model::{Error, Result, Segment, Value};
use crate::runtime::yaml::interpolation::{self, Access, Part};
use crate::yaml::{self, Node};

pub struct Template {
    text: String,
    root: Node,
    data: Json,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        let root = yaml::parse(text).map_err(Error::other)?;
        Ok(Self { text: text.to_owned(), data: root.to_json(), root })
    }

    pub fn edited(&self, edits: &[&Edit]) -> Result<String> {
        let mut data = self.data.clone();
        for edit in edits {
            let Edit::Set(place, value) = edit else { continue };
            let Some((last, above)) = place.split_last() else { continue };
            let parent = above.iter().try_fold(&mut data, |json, segment| match segment {
                Segment::Key(key) => json.get_mut(key),
                Segment::Index(index) => json.get_mut(index),
            });
            match (parent, last, value.clone()) {
                (Some(Json::Object(map)), Segment::Key(key), None) => drop(map.shift_remove(key)),
                (Some(map @ (Json::Object(_) | Json::Null)), Segment::Key(key), Some(value)) => {
                    map[key] = value
                }
                (Some(Json::Array(items)), Segment::Index(index), Some(value))
                    if *index < items.len() =>
                {
                    items[*index] = value;
                }
                _ => return Err(Error::other("two changes are in one place")),
            }
        }
        yaml::patch(&self.text, &data)
    }

    pub(super) fn rewrite_resource(&self, at: &Declaration, change: &Change, found: &mut Found) {
        let resources = self.root.entries_at("resources").unwrap_or_default();
        let mut on_line = resources.iter().filter(|entry| entry.position.line as usize == at.line);
        let (Some(entry), None) = (on_line.next(), on_line.next()) else {
            return found.add(change, Err("its declaration was not found"));
        };
        let place = ["resources", &entry.key, "properties"].map(|key| Segment::Key(key.into()));
        match self.at(&place) {
            None | Some(Json::Null) => {
                let mut added = change.new.as_object().cloned().unwrap_or_default();
                added.retain(|_, value| !value.is_null());
                found.add(change, set(&place, &added.into()));
            }
            Some(_) => self.rewrite(&place, change, found),
        }
    }

    fn at(&self, place: &[Segment]) -> Option<&Json> {
        place.iter().try_fold(&self.data, |json, segment| match segment {
            Segment::Key(key) => json.get(key),
            Segment::Index(index) => json.get(index),
        })
    }

    fn rewrite(&self, place: &[Segment], change: &Change, found: &mut Found) {
        let below = |segment: Segment| [place, &[segment]].concat();
        let Some(written) = self.at(place) else { return found.add(change, Err(COMPUTED)) };
        match (written, change.old, change.new) {
            (Json::Object(map), ..) if map.contains_key("fn::toJSON") => {
                match change.as_documents() {
                    Some([old, new]) => {
                        self.rewrite(
                            &below(Segment::Key("fn::toJSON".into())),
                            &change.of(&old, &new),
                            found,
                        );
                    }
                    None => found.add(change, Err(COMPUTED)),
                }
            }
            (Json::Object(map), ..) if map.keys().any(|key| is_function(key)) => {
                found.add(change, Err(COMPUTED))
            }
            (Json::Object(map), Value::Object(_), Value::Object(_)) => {
                for (segment, part) in change.parts() {
                    let Segment::Key(key) = &segment else { continue };
                    match map.get(key) {
                        Some(_) if part.new.is_null() => {
                            found.add(&part, Ok(vec![Edit::Set(below(segment), None)]));
                        }
                        Some(_) => self.rewrite(&below(segment), &part, found),
                        None if is_function(key) || !part.old.is_null() => {
                            found.add(&part, Err(COMPUTED))
                        }
                        None => found.add(&part, set(&below(Segment::Key(escaped(key))), part.new)),
                    }
                }
            }
            (Json::Array(items), Value::Array(old), Value::Array(new))
                if items.len() == old.len() =>
            {
                if old.len() == new.len() {
                    for (segment, part) in change.parts() {
                        self.rewrite(&below(segment), &part, found);
                    }
                    return;
                }
                let (gone, added) = splice_of(old, new);
                let edits = added.iter().map(literal).collect::<Result<Vec<_>, _>>().map(|added| {
                    let mut items = items.clone();
                    items.splice(gone, added);
                    vec![Edit::Set(place.to_vec(), Some(items.into()))]
                });
                found.add(change, edits);
            }
            (Json::String(text), ..) if text.contains("${") => {
                self.rewrite_text(place, text, change, found)
            }
            (Json::Object(_) | Json::Array(_), ..) => found.add(change, Err(COMPUTED)),
            _ => found.add(change, set(place, &like(written, change.new))),
        }
    }

    /// Changes what one `${...}` stands for, or else the text around all of them.
    fn rewrite_text(&self, place: &[Segment], text: &str, change: &Change, found: &mut Found) {
        let parts = interpolation::parse(text).unwrap_or_default();
        let accesses = parts.iter().filter_map(|part| match part {
            Part::Access(access) => Some(access),
            Part::Text(_) => None,
        });
        let accesses: Vec<_> = accesses.collect();
        if let [Part::Access(access)] = &parts[..] {
            return self.follow(access, change, found);
        }
        let values = change.old.as_str().and_then(|old| inserted_values(&parts, old));
        let (Some(values), Some(new)) = (values, change.new.as_str()) else {
            return found.add(change, Err(COMPUTED));
        };
        let new_values = inserted_values(&parts, new).unwrap_or_default();
        let differing: Vec<_> =
            (0..new_values.len()).filter(|at| values[*at] != new_values[*at]).collect();
        if let [at] = differing[..]
            && !self.is_resource(&accesses[at].root)
        {
            let [old, new] = [&values[at], &new_values[at]].map(|text| Value::from(text.as_str()));
            return self.follow(accesses[at], &change.of(&old, &new), found);
        }
        let text = with_accesses(new, &parts, &values);
        found.add(
            change,
            text.map(|it| vec![Edit::Set(place.to_vec(), Some(it.into()))]).ok_or(COMPUTED),
        );
    }

    fn follow(&self, access: &Access, change: &Change, found: &mut Found) {
        let name = &access.root;
        let followed = change.through(name, self.uses_of(name));
        let Some(change) = followed.filter(|_| !self.is_resource(name)) else {
            return found.add(change, Err(COMPUTED));
        };
        if self.data["variables"].get(name).is_none() {
            return found.add(&change, Ok(vec![change.in_config(name, access.path.clone())]));
        }
        let variable = ["variables", name].map(|key| Segment::Key(key.into()));
        self.rewrite(&[&variable[..], &access.path].concat(), &change, found);
    }

    fn is_resource(&self, name: &str) -> bool {
        name == "pulumi" || self.data["resources"].get(name).is_some()
    }

    /// The stack's outputs may follow.
    fn uses_of(&self, name: &str) -> usize {
        let count = |section: &str| {
            let text = self.data[section].to_string();
            ["}", ".", "["]
                .map(|end| text.matches(&format!("${{{name}{end}")).count())
                .iter()
                .sum::<usize>()
        };
        count("resources") + count("variables")
    }
}

fn is_function(key: &str) -> bool {
    key.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("fn::"))
}

fn set(place: &[Segment], value: &Value) -> Result<Vec<Edit>, &'static str> {
    Ok(vec![Edit::Set(place.to_vec(), Some(literal(value)?))])
}

/// A number that was taken out of a longer text becomes one again.
fn like(written: &Json, value: &Value) -> Value {
    match value.as_str().map(str::parse::<f64>) {
        Some(Ok(number)) if written.is_number() && value.as_str() == Some(&number.to_string()) => {
            number.into()
        }
        _ => value.clone(),
    }
}

/// What a program reads as exactly `value`.
fn literal(value: &Value) -> Result<Json, &'static str> {
    Ok(match value {
        Value::String(text) => escaped(text).into(),
        Value::Array(items) => items.iter().map(literal).collect::<Result<_, _>>()?,
        Value::Object(map) if map.keys().any(|key| is_function(key)) => {
            return Err("YAML would take the live value for a function");
        }
        Value::Object(map) => {
            let entries =
                map.iter().filter(|(key, value)| !value.is_null() && *key != "__defaults");
            let entry = |(key, value): (&String, _)| Ok((escaped(key), literal(value)?));
            Json::Object(entries.map(entry).collect::<Result<_, &str>>()?)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_masked_json(),
        _ => return Err(COMPUTED),
    })
}

fn escaped(text: &str) -> String {
    if text.contains("${") || text.contains("$$") {
        text.replace('$', "$$")
    } else {
        text.to_owned()
    }
}

/// What each `${...}` of `parts` stands for in `text`. `None` if they cannot have given that.
fn inserted_values(parts: &[Part], text: &str) -> Option<Vec<String>> {
    let pattern = parts.iter().map(|part| match part {
        Part::Text(text) => regex::escape(text),
        Part::Access(_) => "(.*?)".to_owned(),
    });
    let found =
        Regex::new(&format!("(?s)^{}$", pattern.collect::<String>())).ok()?.captures(text)?;
    Some(found.iter().skip(1).flatten().map(|it| it.as_str().to_owned()).collect())
}

/// `text`, with each `${...}` of `parts` in the place of its value.
fn with_accesses(mut text: &str, parts: &[Part], values: &[String]) -> Option<String> {
    let mut values = values.iter();
    let mut written = String::new();
    let mut lead = "";
    for part in parts {
        match part {
            // A short value is found by what comes just before it.
            Part::Text(before) => {
                lead = &before[before.ceil_char_boundary(before.len().saturating_sub(4))..]
            }
            Part::Access(access) => {
                let value = values.next()?;
                let after_lead = text.find(&format!("{lead}{value}")).map(|at| at + lead.len());
                let start = after_lead.or_else(|| text.find(value).filter(|_| value.len() > 3))?;
                written += &format!("{}{access}", text[..start].replace('$', "$$"));
                text = &text[start + value.len()..];
                lead = "";
            }
        }
    }
    Some(written + &escaped(text))
}
