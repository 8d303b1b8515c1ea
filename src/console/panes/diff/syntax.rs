//! Syntax colours for one row, as theme roles.

use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::diff::{Language, Row, Tone};

/// Where each role ends, in bytes of the row's spans.
pub(super) type Colours = Vec<(usize, &'static str)>;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The first of these that a token's scopes include decides.
const ROLES: [(&str, &str); 11] = [
    ("comment", "syntax.comment"),
    ("meta.structure.dictionary.key", "syntax.key"),
    ("entity.name.tag", "syntax.key"),
    ("variable.function", "syntax.key"),
    ("support.function", "syntax.key"),
    ("variable", "syntax.constant"),
    ("string", "syntax.string"),
    ("constant", "syntax.constant"),
    ("keyword", "syntax.keyword"),
    ("storage", "syntax.keyword"),
    ("punctuation", "syntax.punctuation"),
];

/// Rows are coloured one by one, since those between them are folded or from the other side.
pub(super) fn colours(row: &Row) -> Colours {
    parse(row).unwrap_or_default()
}

fn parse(row: &Row) -> Option<Colours> {
    let in_map = row.spans.first().is_some_and(|span| span.tone == Tone::Key || span.text == "}");
    let (extension, opening) = match row.language? {
        Language::Json => ("json", if in_map { "{" } else { "[" }),
        Language::Yaml => ("yaml", ""),
        Language::Shell => ("sh", ""),
    };
    let code = row.spans.iter().take_while(|span| !matches!(span.tone, Tone::Note | Tone::Forces));
    let line: String =
        [opening].into_iter().chain(code.map(|s| s.text.as_str())).chain(["\n"]).collect();
    let mut parser = ParseState::new(SYNTAXES.find_syntax_by_extension(extension)?);
    let operations = parser.parse_line(&line, &SYNTAXES).ok()?;

    let roles = ROLES.map(|(scope, role)| (Scope::new(scope).ok(), role));
    let mut scopes = ScopeStack::new();
    let mut colours = Vec::new();
    for (range, operation) in ScopeRangeIterator::new(&operations, &line) {
        scopes.apply(operation).ok()?;
        let applies = |prefix: Scope| scopes.as_slice().iter().any(|s| prefix.is_prefix_of(*s));
        let role = roles.iter().find(|(scope, _)| scope.is_some_and(applies));
        if !range.is_empty() && range.end > opening.len() {
            colours.push((range.end - opening.len(), role.map_or("syntax", |(_, role)| role)));
        }
    }
    Some(colours)
}
