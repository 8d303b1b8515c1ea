//! A preview as a comment for a pull request. Whatever a program or a cloud wrote is in a code
//! span or a code block, so that it can neither format, link nor mention anyone.

use super::message::Message;
use super::{Listing, words};
use crate::automation::{Outcome, Stack};
use crate::cli::advice;
use crate::cli::paint::Paint;
use crate::diff::{Diff, Folding};
use crate::model::{Event, Operation, RunResult, Step, printable};

/// GitHub takes comments of up to 65,536 characters.
const LONGEST: usize = 64_000;
/// One diff or message may not crowd out the others.
const LONGEST_BLOCK: usize = 6_000;

pub(super) fn comment(
    stack: &Stack,
    outcome: &Outcome,
    events: &[Event],
    listing: &Listing,
) -> String {
    let listing = &Listing { paint: Paint::NONE, ..listing.clone() };
    let (identity, summary) = (stack.identity(), &outcome.summary);
    let name = span(&format!("{}/{}", identity.project, identity.stack));
    let verdict = match summary.result {
        RunResult::Succeeded => words::tally(Operation::Update, summary),
        _ => "the preview failed".into(),
    };
    let mut page = Page::default();
    page.add(format!("### {name}: {verdict}\n"));

    let steps = outcome.plan.steps().map(AsRef::as_ref).filter(|step| listing.shows(step));
    let mut steps: Vec<&Step> = steps.collect();
    // What matters most comes first, so that it is never what does not fit.
    steps.sort_by_key(|step| !(step.is_change() && step.action.is_destructive()));
    let destroyed = steps.iter().filter(|step| step.is_change() && step.action.is_destructive());
    if let count @ 1.. = destroyed.count() {
        let count = words::counted(count, "resource");
        page.add(format!("\n> [!WARNING]\n> This deletes or replaces {count}.\n"));
    }
    let messages = events.iter().filter_map(Message::of).filter(|one| !one.label.is_empty());
    let messages = messages.map(|Message { label, urn, text, .. }| {
        let about = urn.map_or(String::new(), |urn| format!("{}: ", listing.name(&urn)));
        format!("{label}: {about}{}\n", text.trim_end())
    });
    if let Some(messages) = Some(messages.collect::<String>()).filter(|text| !text.is_empty()) {
        page.add(format!("\n{}", block("text", &messages)));
    }

    if !steps.is_empty() {
        page.add("\n| Step | Resource | Type | Changes |\n|---|---|---|---|\n".into());
    }
    for step in &steps {
        let cells =
            [listing.name(step.urn()), step.urn().type_token().into(), listing.detail(step)];
        let cells = cells.map(|text| span(&text).replace('|', "\\|")).join(" | ");
        page.add(format!("| {} | {cells} |\n", words::action(step)));
    }
    for step in steps.iter().filter(|step| step.is_change() && listing.has_diff(step)) {
        let rows = Diff::of_step(step, &listing.masking).rows(&Folding::default());
        let rows: String = rows.iter().map(|row| highlighted(&row.to_string())).collect();
        if !rows.is_empty() {
            let (action, name) = (words::action(step), html(&listing.name(step.urn())));
            let title = format!("<summary>{action} <code>{name}</code></summary>");
            page.add(format!("\n<details>{title}\n\n{}\n</details>\n", block("diff", &rows)));
        }
    }
    page.finish()
}

#[derive(Default)]
struct Page {
    text: String,
    is_full: bool,
}

impl Page {
    fn add(&mut self, part: String) {
        self.is_full |= self.text.len() + part.len() > LONGEST;
        if !self.is_full {
            self.text += &part;
        }
    }

    fn finish(self) -> String {
        let rest = "\nThe rest does not fit in a comment. `plumb preview --diff` shows it all.\n";
        if self.is_full { self.text + &advice::scoped(rest) } else { self.text }
    }
}

/// A `diff` block colours a line that starts with `!` as changed.
fn highlighted(row: &str) -> String {
    match (row.strip_prefix('~'), row.strip_prefix('±')) {
        (Some(rest), _) | (_, Some(rest)) => format!("!{rest}\n"),
        _ => format!("{row}\n"),
    }
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

fn span(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let fence = fence(&text, 1);
    match (text.as_str(), fence.len()) {
        ("", _) => text,
        (_, 1) => format!("`{text}`"),
        _ => format!("{fence} {text} {fence}"),
    }
}

fn block(language: &str, text: &str) -> String {
    let text = printable(text);
    let (kept, rest) = text.split_at(text.floor_char_boundary(LONGEST_BLOCK));
    let rest = if rest.is_empty() { "" } else { "…\n" };
    let fence = fence(kept, 3);
    format!("{fence}{language}\n{kept}{rest}{fence}\n")
}

fn html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_span_or_block() {
        assert_eq!(span("a` @all\n# b"), "`` a` @all # b ``");
        assert_eq!(block("diff", "+ ```\n"), "````diff\n+ ```\n````\n");
        assert_eq!(html("</code><img>"), "&lt;/code&gt;&lt;img&gt;");
    }

    #[test]
    fn a_page_ends_before_the_limit_and_says_so() {
        let mut page = Page::default();
        (0..100).for_each(|_| page.add("x".repeat(1000)));
        let text = page.finish();
        assert!(text.len() < 65_536 && text.ends_with("shows it all.\n"));
    }
}
