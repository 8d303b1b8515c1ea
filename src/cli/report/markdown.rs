//! A preview as a comment for a pull request. Whatever a program or a cloud wrote is in a code
//! span or a code block, so that it can neither format, link nor mention anyone.

use super::message::Message;
use super::{Listing, words};
use crate::cli::advice;
use crate::cli::style::Styling;
use crate::diff::{Diff, Folding};
use crate::model::{
    Operation, RunResult, RunState, Severity, StackIdentity, Step, Summary, printable,
};

/// GitHub takes comments of up to 65,536 characters.
const LONGEST: usize = 64_000;
/// One diff, one error or all the warnings may not crowd out the rest.
const LONGEST_BLOCK: usize = 6_000;
const LONGEST_ERRORS: usize = 24_000;

pub(super) fn comment(
    stack: &StackIdentity,
    run: &RunState,
    summary: &Summary,
    listing: &Listing,
) -> String {
    let listing = &Listing { styling: Styling::NONE, ..listing.clone() };
    let name = span(&format!("{}/{}", stack.project, stack.stack));
    let verdict = match summary.result {
        RunResult::Succeeded => words::tally(Operation::Update, summary),
        _ => "the preview failed".into(),
    };
    let mut page = Page::default();
    page.add(format!("### {name}: {verdict}\n"));

    let steps = run.plan.steps().map(AsRef::as_ref).filter(|step| listing.shows(step));
    let mut steps: Vec<&Step> = steps.collect();
    // What matters most comes first, so that it is never what does not fit.
    steps.sort_by_key(|step| !(step.is_change() && step.action.is_destructive()));
    let destroyed = steps.iter().filter(|step| step.is_change() && step.action.is_destructive());
    if let count @ 1.. = destroyed.count() {
        let count = words::counted(count, "resource");
        page.add(format!("\n> [!WARNING]\n> This deletes or replaces {count}.\n"));
    }
    let (errors, others) = message_lines(run, listing);
    for (lines, longest) in [(errors, LONGEST_ERRORS), (others, LONGEST_BLOCK)] {
        if !lines.is_empty() {
            page.add(format!("\n{}", block("text", &shortened(&lines, longest))));
        }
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
            let action = words::action(step);
            let name = html(&listing.name(step.urn()));
            let title = format!("<summary>{action} <code>{name}</code></summary>");
            page.add(format!(
                "\n<details>{title}\n\n{}\n</details>\n",
                block("diff", &shortened(&rows, LONGEST_BLOCK))
            ));
        }
    }
    page.finish()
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

#[derive(Default)]
struct Page {
    text: String,
    is_full: bool,
}

impl Page {
    fn add(&mut self, part: String) {
        if self.text.len() + part.len() > LONGEST {
            self.is_full = true;
        }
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

fn span(text: &str) -> String {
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
        let text = page.finish();
        assert!(text.len() < 65_536 && text.ends_with("shows it all.\n"));
    }
}
