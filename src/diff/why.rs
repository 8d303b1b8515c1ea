//! Follows a step back through its inputs to the first change that caused it.

use std::collections::HashMap;
use std::fmt;

use indexmap::IndexMap;

use super::changed_paths;
use super::records::same;
use super::upstream::Source;
use crate::model::{Action, Plan, PropertyPath, Reason, Step, StepKey, Urn, Value, printable};

/// On one line, a longer chain keeps its start and its first cause.
const LONGEST_ON_A_LINE: usize = 6;
/// For one step, no more paths than this are followed, and a known value is searched for what no
/// more sources than this hold. Each search reads the whole value.
const MOST_SEARCHED: usize = 64;

/// The cause of each change in a plan, worked out once for all of them.
#[derive(Default)]
pub struct Causes(IndexMap<StepKey, Link>);

/// From the step that was asked about to the one where it all starts.
#[derive(Clone, Copy)]
pub struct Why<'c> {
    causes: &'c Causes,
    start: &'c Link,
}

struct Link {
    urn: Urn,
    action: Action,
    /// The input that changes, where that is the cause.
    path: Option<PropertyPath>,
    reason: Option<Reason>,
    /// The link that this one follows from.
    next: Option<usize>,
    /// Or else the output of another stack or the config key that it does.
    source: Option<Box<Source>>,
    /// The last link of the chain, and how many there are from here to it.
    origin: usize,
    length: usize,
}

impl Causes {
    pub fn of(plan: &Plan) -> Self {
        let changes = plan.steps().filter(|step| step.action.is_change());
        let steps: IndexMap<_, _> = changes.map(|step| (&step.key, step)).collect();
        let configured: HashMap<_, _> = plan.config_causes.iter().map(|it| (&it.urn, it)).collect();
        let mut causes = Self::default();
        for (origin, step) in steps.values().enumerate() {
            let (mut path, cause) = explain(plan, step);
            let mut source = None;
            if cause.is_none()
                && path.is_some()
                && let Some((from, output)) = referenced_output(plan, step)
            {
                path = Some(from);
                source = Some(output.into());
            } else if cause.is_none()
                && path.is_some()
                && let Some(config) = configured.get(step.urn())
            {
                let mut paths = deciding_paths(step).into_iter();
                path = paths.find(|it| it.root_key() == Some(&config.input)).or(path);
                source = Some(Source::of_config(config).into());
            }
            let link = Link {
                source,
                urn: step.urn().clone(),
                action: step.action,
                reason: if path.is_none() { step.reason.clone() } else { None },
                path,
                next: cause.and_then(|cause| steps.get_index_of(&cause.key)),
                origin,
                length: 0,
            };
            causes.0.insert(step.key.clone(), link);
        }
        for start in 0..steps.len() {
            causes.measure(start);
        }
        causes
    }

    /// Follows a chain as far as it has not been measured, and cuts it where it would loop.
    fn measure(&mut self, start: usize) {
        const UNDER_WAY: usize = usize::MAX;
        let mut chain = Vec::new();
        let mut next = Some(start);
        while let Some(at) = next
            && self.0[at].length == 0
        {
            self.0[at].length = UNDER_WAY;
            chain.push(at);
            next = self.0[at].next;
        }
        for at in chain.into_iter().rev() {
            if let Some(next) = self.0[at].next
                && self.0[next].length != UNDER_WAY
            {
                self.0[at].origin = self.0[next].origin;
                self.0[at].length = self.0[next].length + 1;
            } else {
                self.0[at].next = None;
                self.0[at].length = 1;
            }
        }
    }

    /// `None` for a step that changes nothing.
    pub fn why(&self, key: &StepKey) -> Option<Why<'_>> {
        Some(Why { causes: self, start: self.0.get(key)? })
    }
}

/// The input that matters most, and the step that its new value comes from. A property names the
/// resources that it was computed from, but not which of them changed it.
fn explain<'p>(plan: &'p Plan, step: &Step) -> (Option<PropertyPath>, Option<&'p Step>) {
    let changing = |urn: &Urn| {
        plan.get(&urn.clone().into()).map(AsRef::as_ref).filter(|step: &&Step| step.is_change())
    };
    let provider = || changing(&step.record()?.provider.as_ref()?.urn);
    match &step.reason {
        Some(Reason::ReplacedWith(urn) | Reason::Cascade(urn)) => return (None, changing(urn)),
        Some(Reason::ProviderChanged | Reason::ProviderUnknown) => return (None, provider()),
        Some(_) => return (None, None),
        None => {}
    }
    let (Some(old), Some(new)) = (&step.old, &step.new) else { return (None, None) };
    let paths = deciding_paths(step);
    let source = |path: &PropertyPath| {
        let (was, value) = (path.get(&old.inputs), path.get(&new.inputs));
        if same(was, value) {
            return None;
        }
        let value = value.or(new.inputs.get(path.root_key()?))?;
        let sources = new.property_dependencies.get(path.root_key()?)?;
        let sources = sources.iter().filter_map(changing).filter(|source| source.new.is_some());
        if value.contains_unknown() {
            sources.rev().max_by_key(|source| uncertainty(source))
        } else {
            sources.take(MOST_SEARCHED).find(|source| arrives_from(source, was, value))
        }
    };
    match paths.iter().take(MOST_SEARCHED).find_map(|path| Some((path, source(path)?))) {
        Some((path, source)) => (Some(path.clone()), Some(source)),
        None => (paths.into_iter().next(), None),
    }
}

/// Those that force a replace, if any do.
pub(super) fn deciding_paths(step: &Step) -> Vec<PropertyPath> {
    let mut paths = changed_paths(step);
    let forces = |path: &PropertyPath| {
        step.changes.iter().any(|change| change.forces_replace && path.contains(&change.path))
    };
    if paths.first().is_some_and(forces) {
        paths.truncate(paths.iter().take(8).take_while(|path| forces(path)).count());
    }
    paths
}

/// An input whose new value comes through a stack reference.
fn referenced_output(plan: &Plan, step: &Step) -> Option<(PropertyPath, Source)> {
    let (old, new) = step.old.as_ref().zip(step.new.as_ref())?;
    if !new.property_dependencies.values().flatten().any(Urn::is_stack_reference) {
        return None;
    }
    deciding_paths(step).into_iter().take(MOST_SEARCHED).find_map(|path| {
        let key = path.root_key()?;
        let now = path.get(&new.inputs).or(new.inputs.get(key)).unwrap_or(&Value::Null);
        let references = new.property_dependencies.get(key)?.iter();
        let source = Source::of(plan, references, path.get(&old.inputs), now)?;
        Some((path, source))
    })
}

/// How likely a step is to be where an unknown value comes from.
fn uncertainty(source: &Step) -> usize {
    let mut outputs = source.new.iter().flat_map(|new| new.outputs.values());
    let signs = [source.action != Action::Update, outputs.any(Value::contains_unknown)];
    signs.into_iter().filter(|holds| *holds).count()
}

/// Whether `value` holds something of the source's that it did not hold before.
fn arrives_from(source: &Step, was: Option<&Value>, value: &Value) -> bool {
    let has = |value: &Value, text: &str| {
        value.any(&mut |leaf| leaf.as_str().is_some_and(|whole| whole.contains(text)))
    };
    let mut arrives = |leaf: &Value| match leaf {
        Value::String(text) => {
            text.len() > 2 && has(value, text) && !was.is_some_and(|was| has(was, text))
        }
        Value::Number(_) | Value::Bool(_) => value.reveal() == leaf,
        _ => false,
    };
    let records = source.new.iter();
    let mut properties = records.flat_map(|new| new.outputs.values().chain(new.inputs.values()));
    properties.any(|property| property.any(&mut arrives))
}

fn one_line(text: impl ToString) -> String {
    printable(&text.to_string()).replace('\n', " ")
}

impl Link {
    fn name(&self) -> String {
        one_line(self.urn.name())
    }

    fn verb(&self) -> &'static str {
        match self.action {
            Action::Create => "is created",
            Action::Replace(_) => "is replaced",
            Action::Delete | Action::Discard => "is deleted",
            Action::Amend => "is amended",
            Action::Import => "is imported",
            Action::Release => "is released",
            Action::Refresh(_) => "has drifted",
            _ => "is updated",
        }
    }

    /// Why this link's step happens, in words. `next` is the link that it follows from.
    fn cause(&self, next: Option<&Link>) -> String {
        let name = |urn: &Urn| one_line(urn.name());
        let path = self.path.as_ref().map(one_line);
        let words = match (&self.reason, path, next) {
            (None, Some(path), None) if let Some(source) = &self.source => {
                return format!("{path} comes from {}", one_line(&source.in_words));
            }
            (None, Some(path), Some(next)) => return format!("{path} comes from {}", next.name()),
            (None, Some(path), None) => return format!("{path} changed"),
            (Some(Reason::ReplacedWith(urn)), ..) => return format!("it goes with {}", name(urn)),
            (Some(Reason::Cascade(urn)), ..) => {
                return format!("it uses {}, which is deleted first", name(urn));
            }
            (Some(Reason::Trigger), ..) => "its replacement trigger changed",
            (Some(Reason::Tainted), ..) => "it is tainted",
            (Some(Reason::Requested), ..) => "a replace was asked for",
            (Some(Reason::ProviderChanged), ..) => "its provider's settings changed",
            (Some(Reason::ProviderUnknown), ..) => "its provider's settings are not known yet",
            (Some(Reason::AlreadyDeleted), ..) => "an earlier run deleted it and stopped",
            (Some(Reason::InitErrors), ..) => "its last create or update partly failed",
            (Some(Reason::OtherObject), ..) => "another cloud object takes its place",
            (Some(Reason::WasExternal), ..) => "it was only read until now",
            (Some(Reason::Leftover), ..) => "an earlier run replaced it and left this copy",
            (None, None, _) => match self.action {
                Action::Create | Action::Import => "it is new in the program",
                Action::Delete | Action::Discard => "it is no longer wanted by the program",
                Action::Release => "the program now only reads it",
                Action::Amend => "the program now declares it otherwise",
                _ => "its provider says so",
            },
        };
        words.to_owned()
    }
}

impl<'c> Why<'c> {
    /// Whether the step follows from another.
    pub fn is_chain(self) -> bool {
        self.start.next.is_some() || self.start.source.is_some()
    }

    fn after(self, link: &Link) -> Option<&'c Link> {
        link.next.map(|next| &self.causes.0[next])
    }

    fn links(self) -> impl Iterator<Item = &'c Link> {
        std::iter::successors(Some(self.start), move |link| self.after(link))
    }

    /// A sentence for each link.
    pub fn lines(self) -> Vec<String> {
        let sentence = |link: &Link| {
            format!("{} {}: {}", link.name(), link.verb(), link.cause(self.after(link)))
        };
        let upstream = self.causes.0[self.start.origin].source.iter().flat_map(|it| &it.lines);
        self.links().map(sentence).chain(upstream.map(one_line)).collect()
    }

    /// On one line, starting with the step that was asked about.
    pub(super) fn with_its_step(self) -> String {
        let link = self.start;
        match (&link.path, &link.reason) {
            (Some(_), _) => format!("{}.{self}", link.name()),
            (None, None) => format!("{} {}", link.name(), link.verb()),
            (None, Some(_)) => format!("{} ({self})", link.name()),
        }
    }

    fn write(self, link: &Link, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match (&link.path, self.after(link)) {
            (Some(path), Some(_)) => one_line(path),
            (Some(path), None) if let Some(source) = &link.source => {
                one_line(format!("{path} ← {}", source.chain))
            }
            (_, next) => link.cause(next),
        };
        match (&link.path, &link.reason) {
            _ if std::ptr::eq(link, self.start) => f.write_str(&cause),
            (Some(_), _) => write!(f, " ← {}.{cause}", link.name()),
            (None, None) => write!(f, " ← {} {}", link.name(), link.verb()),
            (None, Some(_)) => write!(f, " ← {} ({cause})", link.name()),
        }
    }
}

/// `subnetGroup ← subnet-a.cidrBlock changed`
impl fmt::Display for Why<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KEPT: usize = 3;
        let Link { origin, length, .. } = *self.start;
        if length <= LONGEST_ON_A_LINE {
            return self.links().try_for_each(|link| self.write(link, f));
        }
        self.links().take(KEPT).try_for_each(|link| self.write(link, f))?;
        write!(f, " ← {} more", length - KEPT - 1)?;
        self.write(&self.causes.0[origin], f)
    }
}
