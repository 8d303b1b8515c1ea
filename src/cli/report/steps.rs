//! Steps as lines of text.

use unicode_width::UnicodeWidthStr;

use super::words;
use crate::cli::style::{Style, Styling};
use crate::diff::{self, Causes, Diff, Folding, Masking, Sign};
use crate::model::{Action, NotApplied, Plan, Step, Urn, printable};

/// How many changed properties one line names.
const PATHS: usize = 4;
/// A longer name or type does not widen its column for the others.
const WIDEST: usize = 48;
/// Of a diff below the line of its step.
pub(in crate::cli) const DIFF_INDENT: &str = "      ";

#[derive(Clone)]
pub(in crate::cli) struct Listing {
    pub masking: Masking,
    pub styling: Styling,
    pub diff: bool,
    pub urns: bool,
    pub sames: bool,
    pub reads: bool,
    /// Whether the stack's outputs are shown as the diff of its step.
    pub outputs: bool,
}

impl Listing {
    pub fn new(styling: Styling) -> Self {
        Self {
            masking: Masking::default(),
            styling,
            diff: false,
            urns: false,
            sames: false,
            reads: false,
            outputs: true,
        }
    }

    pub fn shows(&self, step: &Step) -> bool {
        if step.urn().is_default_provider() {
            return false;
        }
        match (&step.not_applied, step.action) {
            (Some(NotApplied::Untargeted), _) => self.sames,
            (_, Action::Read) => self.reads,
            (_, action) => action.is_change() || self.sames || !words::remarks(step).is_empty(),
        }
    }

    /// On one line, so that a name cannot pass itself off as another step.
    pub fn name(&self, urn: &Urn) -> String {
        let name = if self.urns { urn.as_str() } else { urn.name() };
        printable(name).replace('\n', "\\n")
    }

    /// A line for each step, in columns, with its diff below it if that was asked for.
    pub fn table(&self, steps: &[&Step], plan: &Plan) -> String {
        let widest = |width: &dyn Fn(&Step) -> usize| {
            let widths = steps.iter().copied().map(width);
            widths.filter(|width| *width <= WIDEST).max().unwrap_or_default()
        };
        let names = widest(&|step| self.name(step.urn()).width());
        let types = widest(&|step| step.urn().type_token().width());
        let padding = |text: &str, width: usize| " ".repeat(width.saturating_sub(text.width()) + 2);

        let causes = if self.diff { Causes::of(plan) } else { Causes::default() };
        let mut text = String::new();
        for step in steps {
            let verb = words::verb_of(step, step.action.op());
            let (sign, style) = if step.not_applied.is_some() {
                ("/", Style::Faint)
            } else {
                (verb.sign, verb.style)
            };
            let name = self.name(step.urn());
            let kind = step.urn().type_token();
            let line = [
                self.styling.apply(style, &format!("  {sign} {:9}", words::action(step))),
                self.styling.apply(Style::Bold, &name),
                padding(&name, names),
                self.styling.apply(Style::Faint, kind),
                padding(kind, types),
                self.styling.apply(Style::Plain, &self.detail(step)),
            ];
            text.extend([line.concat().trim_end(), "\n"]);
            if self.diff && step.not_applied.is_none() {
                if let Some(why) = causes.why(&step.key).filter(|why| why.is_chain()) {
                    let why = self.styling.apply(Style::Faint, &format!("        why: {why}"));
                    text.extend([why.as_str(), "\n"]);
                }
                text += &self.changes(step);
            }
        }
        text
    }

    pub fn detail(&self, step: &Step) -> String {
        let differs = step.old.is_some() && step.new.is_some() && step.is_change();
        let paths = if differs { diff::changed_paths(step) } else { Vec::new() };
        let mut named: Vec<_> = paths.iter().take(PATHS).map(ToString::to_string).collect();
        if paths.len() > PATHS {
            named.push(format!("{} more", paths.len() - PATHS));
        }
        let remarks = words::remarks(step).join(", ");
        let detail = match (named.join(", "), remarks) {
            (paths, remarks) if remarks.is_empty() => paths,
            (_, remarks) if step.action == Action::Amend && step.is_change() => remarks,
            (paths, remarks) => format!("{paths} ({remarks})").trim_start().to_owned(),
        };
        diff::conceal(&detail, &self.masking.scrubber).replace('\n', "\\n")
    }

    pub fn has_diff(&self, step: &Step) -> bool {
        step.action.is_change() && (self.outputs || !step.urn().is_root_stack())
    }

    pub fn changes(&self, step: &Step) -> String {
        if !self.has_diff(step) {
            return String::new();
        }
        self.rows(&Diff::of_step(step, &self.masking), DIFF_INDENT)
    }

    pub fn rows(&self, diff: &Diff, indent: &str) -> String {
        let line = |row: diff::Row| {
            let style = match row.sign {
                Sign::Add => Style::Green,
                Sign::Remove => Style::Red,
                Sign::Update => Style::Yellow,
                Sign::Replace => Style::Magenta,
                Sign::Same => Style::Plain,
            };
            format!("{indent}{}\n", self.styling.apply(style, &row.to_string()))
        };
        diff.rows(&Folding::default()).into_iter().map(line).collect()
    }
}
