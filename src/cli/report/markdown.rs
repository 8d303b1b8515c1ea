//! A preview as a comment for a pull request. Whatever a program or a cloud wrote is in a code
//! span or a code block, so that it can neither format, link nor mention anyone.

use std::collections::BTreeSet;

use super::message::Message;
use super::{Listing, words};
use crate::cli::advice;
use crate::cli::style::Styling;
use crate::diff::{self, Diff, Folding};
use crate::model::{
    Operation, RunResult, RunState, Severity, StackIdentity, Step, Summary, printable,
};

/// GitHub takes comments of up to 65,536 characters.
const LONGEST: usize = 64_000;
/// One diff, one error or all the warnings may not crowd out the rest.
const LONGEST_BLOCK: usize = 6_000;
const LONGEST_ERRORS: usize = 24_000;
/// The table has them all.
const MOST_RISKS: usize = 20;
const MOST_NAMED: usize = 10;

pub(super) fn page(
    stack: &StackIdentity,
    run: &RunState,
    summary: &Summary,
    listing: &Listing,
) -> Page {
    let listing = &Listing { styling: Styling::NONE, ..listing.clone() };
    let name = span(&format!("{}/{}", stack.project, stack.stack));
    let verdict = match summary.result {
        RunResult::Succeeded => {
            words::tally(Operation::Update, summary) + &words::possible(&run.plan)
        }
        _ => "the preview failed".into(),
    };
    let mut page = Page::default();
    page.add(format!("### {name}: {verdict}\n"));

    let steps = run.plan.steps().map(AsRef::as_ref).filter(|step| listing.shows(step));
    let mut steps: Vec<&Step> = steps.collect();
    // What matters most comes first, so that it is never what does not fit.
    steps.sort_by_key(|step| step.risk_order());
    page.add(warning(&steps, listing));
    let (errors, others) = message_lines(run, listing);
    for (lines, longest) in [(errors, LONGEST_ERRORS), (others, LONGEST_BLOCK)] {
        if !lines.is_empty() {
            page.add(format!("\n{}", block("text", &shortened(&lines, longest))));
        }
    }

    let groups = grouped(&steps);
    if !groups.is_empty() {
        page.add("\n| Step | Resource | Type | Changes |\n|---|---|---|---|\n".into());
    }
    for group in &groups {
        let cells = [names(group, listing), types(group), listing.detail(group[0])];
        let cells = cells.map(|text| span(&text).replace('|', "\\|")).join(" | ");
        page.add(format!("| {} | {cells} |\n", words::action(group[0])));
    }
    for group in groups.iter().filter(|it| it[0].is_change() && listing.has_diff(it[0])) {
        let rows = Diff::of_step(group[0], &listing.masking).rows(&Folding::default());
        let rows: String = rows.iter().map(|row| highlighted(&row.to_string())).collect();
        if !rows.is_empty() {
            let action = words::action(group[0]);
            let name = html(&listing.name(group[0].urn()));
            let others = match group.len() - 1 {
                0 => String::new(),
                count => format!(", and the same change to {count} more"),
            };
            let title = format!("<summary>{action} <code>{name}</code>{others}</summary>");
            page.add(format!(
                "\n<details>{title}\n\n{}\n</details>\n",
                block("diff", &shortened(&rows, LONGEST_BLOCK))
            ));
        }
    }
    page
}

/// `steps` have the gravest first.
fn warning(steps: &[&Step], listing: &Listing) -> String {
    let changes = steps.iter().filter(|step| step.is_change());
    let mut lines = Vec::new();
    if let count @ 1.. = changes.clone().filter(|step| step.action.is_destructive()).count() {
        lines.push(format!("This deletes or replaces {}.", words::counted(count, "resource")));
    }
    let risks = changes.filter_map(|step| Some((step.urn(), step.risk.as_ref()?)));
    for (urn, risk) in risks.take(MOST_RISKS) {
        let (name, reason) = (span(&listing.name(urn)), span(&risk.reason));
        lines.push(format!("- **{}**: {name}, {reason}", risk.kind));
    }
    let quoted: String = lines.iter().map(|line| format!("> {line}\n")).collect();
    if lines.is_empty() { quoted } else { format!("\n> [!WARNING]\n{quoted}") }
}

/// Each step by itself, but for many that make the same change.
fn grouped<'s>(steps: &[&'s Step]) -> Vec<Vec<&'s Step>> {
    let mut groups = vec![Vec::new(); steps.len()];
    for (place, first) in diff::alike(steps.iter().copied()).into_iter().enumerate() {
        groups[first.unwrap_or(place)].push(steps[place]);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

fn names(group: &[&Step], listing: &Listing) -> String {
    let named = group.iter().take(MOST_NAMED).map(|step| listing.name(step.urn()));
    let names = named.collect::<Vec<_>>().join(", ");
    match group.len().saturating_sub(MOST_NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

fn types(group: &[&Step]) -> String {
    let types: BTreeSet<_> = group.iter().map(|step| step.urn().type_token()).collect();
    match types.len() {
        1 => types.into_iter().collect(),
        count => format!("{count} types"),
    }
}

/// One comment for several stacks: a row of name, needs and result for each, and then their pages.
/// A short page leaves the room that it does not need to the longer ones.
pub(super) fn estate_comment(title: &str, rows: &[[String; 3]], pages: &[Page]) -> String {
    let mut overview = Page::default();
    overview.add(format!("## {title}\n\n| Stack | Needs | Result |\n|---|---|---|\n"));
    for row in rows {
        let cells = row.each_ref().map(|text| span(text).replace('|', "\\|"));
        overview.add(format!("| {} |\n", cells.join(" | ")));
    }
    let (mut comment, mut is_whole) = overview.within(LONGEST / 2);

    let mut room = LONGEST - comment.len();
    let mut texts = vec![String::new(); pages.len()];
    let mut by_length: Vec<_> = (0..pages.len()).collect();
    by_length.sort_by_key(|page| pages[*page].length);
    for (placed, page) in by_length.into_iter().enumerate() {
        let share = room / (pages.len() - placed);
        let (text, fits) = pages[page].within(share.saturating_sub(1));
        room = room.saturating_sub(text.len() + 1);
        is_whole &= fits;
        texts[page] = format!("\n{text}");
    }
    comment.extend(texts);
    if !is_whole {
        comment += &advice::scoped(
            "\nSome of it does not fit in a comment. `plumb preview --all --diff` shows it all.\n",
        );
    }
    comment
}

/// The errors, and then the other messages. What a program only prints is left out.
fn message_lines(run: &RunState, listing: &Listing) -> (String, String) {
    let mut errors = String::new();
    let mut others = String::new();
    for record in run.messages.all() {
        let Some(Message { severity, label, urn, text, .. }) = Message::of(&record.event) else {
            continue;
        };
        let about = urn.map_or(String::new(), |urn| format!("{}: ", listing.name(&urn)));
        let line = format!("{label}: {about}{}\n", text.trim_end());
        if severity == Severity::Error {
            errors += &shortened(&line, LONGEST_BLOCK);
        } else if !label.is_empty() {
            others += &line;
        }
    }
    (errors, others)
}

/// In parts, each of which is shown whole or not at all.
#[derive(Default)]
pub(super) struct Page {
    parts: Vec<String>,
    length: usize,
}

impl Page {
    fn add(&mut self, part: String) {
        self.length += part.len();
        if self.length <= LONGEST {
            self.parts.push(part);
        }
    }

    /// As much as fits, and whether that is all.
    fn within(&self, room: usize) -> (String, bool) {
        let mut text = String::new();
        for part in &self.parts {
            if text.len() + part.len() > room {
                break;
            }
            text += part;
        }
        let is_whole = text.len() == self.length;
        (text, is_whole)
    }

    pub fn comment(&self) -> String {
        let rest = "\nThe rest does not fit in a comment. `plumb preview --diff` shows it all.\n";
        let (text, is_whole) = self.within(LONGEST);
        if is_whole { text } else { text + &advice::scoped(rest) }
    }
}

/// A `diff` block colours a line that starts with `!` as changed.
fn highlighted(row: &str) -> String {
    match row.strip_prefix(['~', '±']) {
        Some(rest) => format!("!{rest}\n"),
        None => format!("{row}\n"),
    }
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

pub(super) fn span(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let fence = fence(&text, 1);
    match (text.as_str(), fence.len()) {
        ("", _) => text,
        (_, 1) => format!("`{text}`"),
        _ => format!("{fence} {text} {fence}"),
    }
}

/// Leaves out the middle, since a traceback or a list of errors often has its cause at the end.
fn shortened(text: &str, longest: usize) -> String {
    let text = printable(text);
    if text.len() <= longest {
        return text.into_owned();
    }
    let start = &text[..text.floor_char_boundary(longest / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - longest / 2)..];
    format!("{start}\n…\n{end}")
}

fn block(language: &str, text: &str) -> String {
    let text = printable(text);
    let fence = fence(&text, 3);
    format!("{fence}{language}\n{text}{fence}\n")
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
    fn a_long_text_keeps_its_start_and_its_end() {
        assert_eq!(shortened("abcdéfghij\n", 10), "abcd\n…\nghij\n");
        assert_eq!(shortened("abc\n", 10), "abc\n");
    }

    #[test]
    fn a_page_ends_before_the_limit_and_says_so() {
        let mut page = Page::default();
        for _ in 0..100 {
            page.add("x".repeat(1000));
        }
        let text = page.comment();
        assert!(text.len() < 65_536 && text.ends_with("shows it all.\n"));
    }

    #[test]
    fn a_long_page_does_not_crowd_out_the_other_stacks() {
        let page = |part: &str, count| {
            let mut page = Page::default();
            for _ in 0..count {
                page.add(part.repeat(1000));
            }
            page
        };
        let text = estate_comment("dev", &[], &[page("X", 100), page("Y", 2), page("Z", 100)]);
        let counts = ['X', 'Y', 'Z'].map(|letter| text.matches(letter).count() / 1000);
        assert_eq!(counts, [30, 2, 31]);
        assert!(text.len() < 65_536 && text.ends_with("shows it all.\n"));
    }
}
