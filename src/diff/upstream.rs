//! Follows a change across a stack reference. An SDK says neither which output an input was computed
//! from nor which resource an output was, so both go by their values.

use super::{Causes, conceal};
use crate::model::{
    ConfigCause, OutputCause, Plan, Resource, Scrubber, Step, Urn, Value, changed_keys,
};

/// Each search reads every change of the plan.
const MOST_EXPLAINED: usize = 64;

/// What a change comes from outside its own plan: an output of another stack, or a config key.
pub(super) struct Source {
    /// Such as `network/dev.vpcId ← vpc.cidrBlock changed`.
    pub chain: String,
    pub in_words: String,
    /// The sentences that go on from it.
    pub lines: Vec<String>,
}

impl Source {
    /// The changed output of one of `references` that a value's change from `was` to `now` is due to.
    pub fn of<'u>(
        plan: &Plan,
        references: impl Iterator<Item = &'u Urn>,
        was: Option<&Value>,
        now: &Value,
    ) -> Option<Self> {
        let mut candidates = Vec::new();
        for urn in references.filter(|urn| urn.is_stack_reference()) {
            let Some(step) = plan.get(&urn.clone().into()) else { continue };
            let Some((old, new)) = step.old.as_ref().zip(step.new.as_ref()) else { continue };
            let outputs = old.referenced_outputs().zip(new.referenced_outputs());
            let Some((stack, (old, new))) = new.referenced_stack().zip(outputs) else { continue };
            for key in changed_keys(old, new) {
                if let Some(fit) = fit((old.get(key), new.get(key)), (was, now)) {
                    candidates.push((fit, stack, key));
                }
            }
        }
        let (_, stack, output) = candidates.into_iter().rev().max_by_key(|(fit, ..)| *fit)?;
        let mut causes = plan.upstream_causes.iter();
        let cause = causes.find(|it| it.stack == stack && it.output == *output);
        Some(Self::of_output(short_name(stack), output, cause))
    }

    pub fn of_config(cause: &ConfigCause) -> Self {
        let ConfigCause { key, origin, .. } = cause;
        Self {
            chain: format!("config {key} ({origin})"),
            in_words: format!("the config key {key} ({origin})"),
            lines: Vec::new(),
        }
    }

    /// `cause` is known if that stack was previewed too.
    fn of_output(stack: &str, output: &str, cause: Option<&OutputCause>) -> Self {
        let placed = |line: &String| {
            if line.starts_with("In ") { line.clone() } else { format!("In {stack}, {line}") }
        };
        Self {
            chain: match cause {
                Some(cause) => format!("{stack}.{output} ← {}", cause.chain),
                None => format!("{stack}.{output} changed"),
            },
            in_words: format!("the output {output} of {stack}"),
            lines: cause.iter().flat_map(|cause| &cause.lines).map(placed).collect(),
        }
    }
}

fn short_name(stack: &str) -> &str {
    match stack.split_once('/') {
        Some((_, rest)) if rest.contains('/') => rest,
        _ => stack,
    }
}

/// How well the change of a source accounts for that of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    BothUnknown,
    ByValue,
}

fn fit(source: (Option<&Value>, Option<&Value>), value: (Option<&Value>, &Value)) -> Option<Fit> {
    let (old, new) = source;
    let (was, now) = value;
    let had_old = old.zip(was).is_some_and(|(old, was)| holds(was, old));
    match new {
        Some(new) if !new.contains_unknown() => {
            let is_swap = old.zip(was).is_some_and(|(old, was)| swaps((old, new), (was, now)));
            (holds(now, new) || is_swap).then_some(Fit::ByValue)
        }
        _ if had_old => Some(Fit::ByValue),
        _ => now.contains_unknown().then_some(Fit::BothUnknown),
    }
}

/// Whether a text of the value changes just as the source does, which even a short one, such as a
/// port, hardly does by chance.
fn swaps(source: (&Value, &Value), value: (&Value, &Value)) -> bool {
    let (old, new) = (source.0.scalar_texts(), source.1.scalar_texts());
    let ([old], [new]) = (old.as_slice(), new.as_slice()) else { return false };
    let mut texts = value.0.scalar_texts().into_iter().zip(value.1.scalar_texts());
    texts.any(|(was, now)| was != now && was.replace(old, new) == now)
}

/// A short text is inside any other by chance.
pub fn text_holds(whole: &str, part: &str) -> bool {
    whole == part || (part.len() > 3 && whole.contains(part))
}

/// Whether one of the texts of `part` is in `whole`.
fn holds(whole: &Value, part: &Value) -> bool {
    let texts = whole.scalar_texts();
    let is_in = |part: &String| texts.iter().any(|it| text_holds(it, part));
    part.scalar_texts().iter().take(MOST_EXPLAINED).any(is_in)
}

/// Why each of the stack's outputs changes, as far as that can be told. `stack` is left empty.
pub fn output_causes(plan: &Plan, scrubber: &Scrubber) -> Vec<OutputCause> {
    let Some(Step { old: Some(old), new: Some(new), .. }) = plan.stack_step().map(AsRef::as_ref)
    else {
        return Vec::new();
    };
    let changed = changed_keys(&old.outputs, &new.outputs);
    if changed.is_empty() {
        return Vec::new();
    }
    let causes = Causes::of(plan);
    let explain = |output: &String| {
        let (was, now) = (old.outputs.get(output), new.outputs.get(output)?);
        let (chain, lines) = match origin(plan, was, now) {
            Some(step) => {
                let why = causes.why(&step.key)?;
                (why.with_its_step(), why.lines())
            }
            None => {
                let source = Source::of(plan, plan.steps().map(|step| step.urn()), was, now)?;
                let line = format!("{output} is {}", source.in_words);
                (source.chain, [vec![line], source.lines].concat())
            }
        };
        let masked = |text: &String| conceal(text, scrubber).into_owned();
        let lines = lines.iter().map(masked).collect();
        Some(OutputCause {
            stack: String::new(),
            output: output.clone(),
            chain: masked(&chain),
            lines,
        })
    };
    changed.into_iter().take(MOST_EXPLAINED).filter_map(explain).collect()
}

/// The change whose ID or output a stack output is made of.
fn origin<'p>(plan: &'p Plan, was: Option<&Value>, now: &Value) -> Option<&'p Step> {
    let id_of = |record: &Resource| match record.id.as_str() {
        "" => Value::Unknown,
        id => id.into(),
    };
    let mut best = None;
    for step in plan.steps().filter(|step| step.is_change() && !step.urn().is_implicit()) {
        let Some(new) = step.new.as_ref().filter(|new| new.custom) else { continue };
        let old = step.old.as_deref();
        let ids = (old.map(id_of), id_of(new));
        let mut pairs = vec![(ids.0.as_ref(), Some(&ids.1))];
        match old {
            Some(old) => {
                let keys = changed_keys(&old.outputs, &new.outputs).into_iter();
                pairs.extend(keys.map(|key| (old.outputs.get(key), new.outputs.get(key))));
            }
            None => pairs.extend(new.outputs.values().map(|value| (None, Some(value)))),
        }
        let changed = pairs.into_iter().filter(|(old, new)| old != new);
        match changed.filter_map(|pair| fit(pair, (was, now))).max() {
            Some(Fit::ByValue) => return Some(step),
            Some(Fit::BothUnknown) if was.is_none() => best = best.or(Some(step.as_ref())),
            _ => {}
        }
    }
    best
}
