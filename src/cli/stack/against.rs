//! `stack diff --against`.

use crate::automation::{Difference, Part, Stack};
use crate::cli::output;
use crate::cli::report::{DIFF_INDENT, Listing};
use crate::cli::style::Style;
use crate::diff::Diff;
use crate::model::Result;

pub async fn print(stack: &Stack, against: &str, mut listing: Listing) -> Result<()> {
    let other = stack.workspace().other_stack(against).await?;
    let comparison = stack.compare(&other).await?;
    listing.masking.scrubber = comparison.scrubber;
    for gap in &comparison.gaps {
        output::warn(gap);
    }
    if comparison.differences.is_empty() {
        return output::line("No differences.");
    }
    let mut text = format!("From {} to {}\n\n", stack.identity(), other.identity());
    for difference in &comparison.differences {
        text += &describe(difference, [stack.name(), against], &listing);
    }
    output::raw(text.as_bytes())
}

fn describe(difference: &Difference, [here, there]: [&str; 2], listing: &Listing) -> String {
    let (name, kind) = match &difference.part {
        Part::Config => ("Config".to_owned(), ""),
        Part::Resource(urn) => (listing.name(urn), urn.type_token()),
        Part::Outputs => ("Outputs".to_owned(), ""),
    };
    let (style, sign, remark) = match (&difference.here, &difference.there) {
        (Some(_), None) => (Style::Red, "-", format!("only in {here}")),
        (None, _) => (Style::Green, "+", format!("only in {there}")),
        (Some(_), Some(_)) => (Style::Yellow, "~", String::new()),
    };
    let styled = |style, text: &str| listing.styling.apply(style, text);
    let line = format!(
        "  {} {}  {}  {}",
        styled(style, sign),
        styled(Style::Bold, &name),
        styled(Style::Faint, kind),
        styled(style, &remark)
    );
    let mut text = format!("{}\n", line.trim_end());
    if let (Some(ours), Some(theirs)) = (&difference.here, &difference.there) {
        text += &listing.rows(&Diff::of_maps(ours, theirs, &listing.masking), DIFF_INDENT);
    }
    text
}
