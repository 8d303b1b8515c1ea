//! Builds the tree from the parser's events, within limits.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap, HashSet};

use base64::prelude::*;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};

use super::counted::Counted;
use super::node::{End, Written};
use super::{Entry, Fault, Kind, Node, Position, Scalar, Style};
use crate::input::Limit;

pub const MAX_BYTES: usize = Limit::WRITTEN.bytes();
const MAX_DEPTH: usize = 100;
/// With the keys, and what aliases stand for. Through an alias, long text counts as several.
pub const MAX_VALUES: usize = 2_000_000;
const MAX_TOKENS: usize = 2 * MAX_VALUES;
/// In values. To parse a smaller one twice would cost more than to keep it.
const LARGEST_KEPT_SECTION: usize = 150_000;
const BYTES_PER_VALUE: usize = 64;
/// Text pasted from a web page has these, and YAML takes them for letters.
const NO_BREAK_SPACE: char = '\u{a0}';
const RETYPE_SPACES: &str = "there are no-break spaces here; type plain spaces in their place";

/// The parser tells its errors apart only by their text. A test below depends on each of these.
const BAD_INDENTATION: &str = "invalid indentation";
const PARSER_TOO_DEEP: &str = "recursion limit exceeded";

/// The one document of a text, or null if there is none.
pub fn parse(text: &str) -> Result<Node, Fault> {
    only_document(parse_all(text)?)
}

/// The same, but a large text may lack entries of the maps under its keys `bulky`. Returns whether
/// it is whole.
pub fn parse_outline(text: &str, bulky: &[&str]) -> Result<(Node, bool), Fault> {
    let (documents, is_whole) = build(text, bulky)?;
    Ok((only_document(documents)?, is_whole))
}

fn only_document(documents: Vec<Node>) -> Result<Node, Fault> {
    let mut documents = documents.into_iter().filter(|document| !document.is_null());
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(second
            .fault("a second YAML document starts here")
            .with_hint("remove the `---` above it, or move it to a file of its own")),
        (Some(only), None) => Ok(only),
        (None, None) => Ok(Node {
            position: Position::START,
            kind: Kind::Scalar(Scalar { text: "".into(), style: Style::Plain }),
            written: Written::Flow,
            end: End::At(Position::START),
        }),
    }
}

pub fn parse_all(text: &str) -> Result<Vec<Node>, Fault> {
    build(text, &[]).map(|(documents, _)| documents)
}

fn build(text: &str, bulky: &[&str]) -> Result<(Vec<Node>, bool), Fault> {
    Limit::WRITTEN.check(text.len() as u64).map_err(|error| Fault::new(Position::START, error))?;
    match Builder::run(text, &BTreeSet::new(), MAX_VALUES, bulky) {
        Err(fault) if fault.message == BAD_INDENTATION => {
            let brackets = closing_bracket_lines(text);
            Builder::run(&shift_right(text, &brackets), &brackets, MAX_VALUES, bulky)
        }
        outcome => outcome,
    }
}

/// Whether a text of JSON would take more memory than the largest YAML does, once it is parsed.
pub fn has_too_many_values(json: &str) -> bool {
    const VALUES_PER_MAP: usize = 8;
    let mut values = 0;
    let mut in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => {
                bytes.next();
            }
            b',' | b':' | b'[' if !in_string => values += 1,
            b'{' if !in_string => values += VALUES_PER_MAP,
            _ => {}
        }
        if values > MAX_VALUES {
            return true;
        }
    }
    false
}

/// Programs and environments make a value of each name in a `${...}`.
fn names_in_references(text: &str) -> usize {
    let references = text.split("${").skip(1).filter_map(|rest| rest.split_once('}'));
    references.map(|(path, _)| path.split(['.', '[']).count()).take(MAX_VALUES).sum()
}

/// Go accepts a `]` or `}` right under the key that it belongs to, as in pasted JSON, while the
/// standard wants it one column further right. These are the lines to shift.
fn closing_bracket_lines(text: &str) -> BTreeSet<usize> {
    let is_closing = |line: &str| line.trim_start().starts_with([']', '}']);
    let mut lines: BTreeSet<_> =
        (1..).zip(text.lines()).filter(|(_, line)| is_closing(line)).map(|(at, _)| at).collect();
    let shifted = shift_right(text, &lines);
    let tokens_left = Cell::new(MAX_TOKENS);
    for (event, span) in Parser::new(Counted::new(&shifted, &tokens_left)).map_while(Result::ok) {
        if let Event::Scalar(_, ScalarStyle::Literal | ScalarStyle::Folded, ..) = event {
            for line in span.start.line()..=span.end.line() {
                lines.remove(&line);
            }
        }
    }
    lines
}

fn shift_right(text: &str, lines: &BTreeSet<usize>) -> String {
    let numbered = (1..).zip(text.split_inclusive('\n'));
    numbered.flat_map(|(at, line)| [if lines.contains(&at) { " " } else { "" }, line]).collect()
}

/// A node, with what it would cost once its aliases are expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    values: usize,
    height: usize,
}

/// A list or map whose end has not come yet.
struct Open {
    position: Position,
    anchor: usize,
    children: Vec<Node>,
    values: usize,
    height: usize,
}

struct Builder<'a> {
    shifted_lines: &'a BTreeSet<usize>,
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    values: usize,
    most_values: usize,
    bulky: &'a [&'a str],
    is_whole: bool,
    documents: Vec<Node>,
}

impl<'a> Builder<'a> {
    fn run(
        text: &str,
        shifted_lines: &'a BTreeSet<usize>,
        most_values: usize,
        bulky: &'a [&'a str],
    ) -> Result<(Vec<Node>, bool), Fault> {
        let mut builder = Self {
            shifted_lines,
            open: Vec::new(),
            anchors: HashMap::new(),
            values: 0,
            most_values,
            bulky,
            is_whole: true,
            documents: Vec::new(),
        };
        let most_tokens = 2 * most_values;
        let tokens_left = Cell::new(most_tokens);
        for item in Parser::new(Counted::new(text, &tokens_left)) {
            if tokens_left.get() == 0 {
                let mark = item.map_or_else(|error| *error.marker(), |(_, span)| span.start);
                let what = format!("{most_tokens} values and punctuation marks");
                return Err(too_many(builder.position(mark), &what));
            }
            let (event, span) = item.map_err(|error| builder.syntax_fault(text, &error))?;
            builder.take(event, span)?;
        }
        Ok((builder.documents, builder.is_whole))
    }

    fn count(&mut self, values: usize, position: Position) -> Result<(), Fault> {
        self.values += values;
        if self.values > self.most_values {
            return Err(too_many(position, &format!("{} values", self.most_values)));
        }
        Ok(())
    }

    fn position(&self, mark: Marker) -> Position {
        let is_shifted = mark.col() > 0 && self.shifted_lines.contains(&mark.line());
        let column = if is_shifted { mark.col() } else { mark.col() + 1 };
        // No text within the size limit has more lines or columns.
        Position { line: mark.line() as u32, column: column as u32 }
    }

    fn syntax_fault(&self, text: &str, error: &ScanError) -> Fault {
        let position = self.position(*error.marker());
        if error.info() == PARSER_TOO_DEEP {
            return too_deep(position);
        }
        let fault = Fault::new(position, error.info());
        let mut nearby = text.lines().skip(position.line.saturating_sub(2) as usize).take(3);
        let hint = nearby.find_map(|line| match line.trim_start_matches(' ') {
            line if line.starts_with('\t') => Some("indent with plain spaces only"),
            line if line.contains(NO_BREAK_SPACE) => Some(RETYPE_SPACES),
            line if line.starts_with("```") => Some("remove the ``` lines around the YAML"),
            line if line.starts_with("<<<<<<<") || line.starts_with("=======") => {
                Some("resolve the merge conflict in this file")
            }
            _ => None,
        });
        Fault { hint: hint.map(str::to_owned), ..fault }
    }

    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Fault> {
        let position = self.position(span.start);
        let after = self.position(span.end);
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let (style, end) = match style {
                    ScalarStyle::Plain => (Style::Plain, End::At(after)),
                    ScalarStyle::Literal | ScalarStyle::Folded => {
                        (Style::Block, End::Before(after))
                    }
                    _ => (Style::Quoted, End::Quoted(position)),
                };
                let written = 1 + names_in_references(&text);
                self.count(written, position)?;
                let values = written + text.len() / BYTES_PER_VALUE;
                let scalar = tagged(Scalar { text: text.into(), style }, tag.as_deref(), position)?;
                let node =
                    Node { position, kind: Kind::Scalar(scalar), written: Written::Flow, end };
                self.add(Measured { node, values, height: 0 }, anchor)
            }
            Event::Alias(anchor) => {
                let inside =
                    || Fault::new(position, "this alias is inside the value that it names");
                let mut target = self.anchors.get(&anchor).cloned().ok_or_else(inside)?;
                self.values += target.values;
                if self.values > self.most_values {
                    let message =
                        format!("aliases expand to more than {} values", self.most_values);
                    return Err(Fault::new(position, message));
                }
                target.node =
                    Node { position, written: Written::Alias, end: End::At(after), ..target.node };
                self.add(target, 0)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                if self.open.len() >= MAX_DEPTH {
                    return Err(too_deep(position));
                }
                self.count(1, position)?;
                let children = Vec::new();
                self.open.push(Open { position, anchor, children, values: 1, height: 0 });
                Ok(())
            }
            Event::SequenceEnd => self.close(span, |items| Ok(Kind::List(items.into()))),
            Event::MappingEnd => self.close(span, map_of),
            _ => Ok(()),
        }
    }

    fn close(
        &mut self,
        span: Span,
        make: impl FnOnce(Vec<Node>) -> Result<Kind, Fault>,
    ) -> Result<(), Fault> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        // Only a bracket takes up room.
        let (written, end) = match (open.children.last(), self.position(span.start)) {
            (Some(last), _) if span.is_empty() => (Written::Block, last.end),
            (_, at) => (Written::Flow, End::At(Position { column: at.column + 1, ..at })),
        };
        let position = open.position;
        let node = Node { position, kind: make(open.children)?, written, end };
        self.add(Measured { node, values: open.values, height: open.height + 1 }, open.anchor)
    }

    fn add(&mut self, measured: Measured, anchor: usize) -> Result<(), Fault> {
        if self.open.len() + measured.height > MAX_DEPTH {
            return Err(too_deep(measured.node.position));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, measured.clone());
        }
        match self.open.last_mut() {
            Some(outer) => {
                outer.values += measured.values;
                outer.height = outer.height.max(measured.height);
                outer.children.push(measured.node);
            }
            None => self.documents.push(measured.node),
        }
        self.drop_bulk();
        Ok(())
    }

    fn drop_bulk(&mut self) {
        // An anchor may bring the section in elsewhere.
        if let [root, section @ Open { anchor: 0, .. }] = &mut self.open[..]
            && section.values > LARGEST_KEPT_SECTION
            && section.children.len() % 2 == 0
            && let Some(key) = root.children.last().and_then(Node::as_scalar)
            && self.bulky.contains(&&*key.text)
        {
            section.children.clear();
            self.is_whole = false;
        }
    }
}

fn too_many(position: Position, what: &str) -> Fault {
    Fault::new(position, format!("there are more than {what}, the most that plumb reads"))
        .with_hint("keep large data in a file of its own, and pass that as text or as an asset")
}

fn too_deep(position: Position) -> Fault {
    Fault::new(position, format!("lists and maps are nested more than {MAX_DEPTH} deep"))
}

fn tagged(scalar: Scalar, tag: Option<&Tag>, position: Position) -> Result<Scalar, Fault> {
    let Some(tag) = tag else { return Ok(scalar) };
    let core_type = if tag.is_yaml_core_schema() { tag.suffix.as_str() } else { "str" };
    Ok(match core_type {
        "int" | "float" | "bool" | "null" | "timestamp" | "merge" => {
            Scalar { style: Style::Plain, ..scalar }
        }
        "binary" => {
            let bytes = BASE64_STANDARD.decode(scalar.text.split_whitespace().collect::<String>());
            let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let text = text.ok_or_else(|| Fault::new(position, "expected base64 of UTF-8 text"))?;
            Scalar { text: text.into(), style: Style::Quoted }
        }
        _ => Scalar { style: Style::Quoted, ..scalar },
    })
}

/// `children` are keys and values in turn.
fn map_of(children: Vec<Node>) -> Result<Kind, Fault> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut merges = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let Some(scalar) = key.as_scalar() else {
            let hint = "put a value that starts with `{` or `[` in quotes";
            return Err(key.expected("a string as key").with_hint(hint));
        };
        if scalar.style == Style::Plain && scalar.text.starts_with(NO_BREAK_SPACE) {
            return Err(key.fault("this key only looks indented").with_hint(RETYPE_SPACES));
        }
        if scalar.style == Style::Plain && &*scalar.text == "<<" {
            merges.push(value);
        } else {
            entries.push(Entry {
                key: scalar.text.to_string(),
                position: key.position,
                value,
                key_end: Some(key.end),
            });
        }
    }

    let mut lines = HashMap::with_capacity(entries.len());
    for Entry { key, position, .. } in &entries {
        if let Some(line) = lines.insert(key.as_str(), position.line) {
            return Err(Fault::new(
                *position,
                format!("the key {key:?} is already on line {line}"),
            ));
        }
    }

    let mut merged = Vec::new();
    let mut merged_keys = HashSet::new();
    for source in merges.iter().flat_map(|it| it.items().unwrap_or(std::slice::from_ref(it))) {
        for entry in source.entries()? {
            if !lines.contains_key(entry.key.as_str()) && merged_keys.insert(&entry.key) {
                merged.push(Entry { key_end: None, ..entry.clone() });
            }
        }
    }
    entries.append(&mut merged);
    Ok(Kind::Map(entries.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(text: &str) -> String {
        parse(text).unwrap_err().to_string()
    }

    #[test]
    fn nodes_know_their_line_and_column() {
        let root = parse("é: 1\r\nlist:\r\n  - 'two'\r\n").unwrap();
        assert_eq!(root.get("é").unwrap().position, Position { line: 1, column: 4 });
        let item = &root.get("list").unwrap().items().unwrap()[0];
        assert_eq!(item.position, Position { line: 3, column: 5 });
    }

    #[test]
    fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
        let root = parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  <<: [*a, *b]\n  x: 3");
        assert_eq!(root.unwrap().to_json()["c"], json!({"x": 3, "y": 1, "z": 2}));
    }

    #[test]
    fn quotes_and_tags_decide_the_type() {
        let root = parse(r#"['1', !!str 2, !!int "3", !!binary aGk=, !Ref 4]"#).unwrap();
        assert_eq!(root.to_json(), json!(["1", "2", 3, "hi", "4"]));
    }

    #[test]
    fn pasted_json_may_close_under_its_key() {
        let text = "a:\n  b: {\n    \"c\": [\n      \"d\"\n    ]\n  }\n  e: |\n    {\n    }\n";
        let expected = json!({"a": {"b": {"c": ["d"]}, "e": "{\n}\n"}});
        assert_eq!(parse(text).unwrap().to_json(), expected);
    }

    #[test]
    fn json_indented_with_tabs_is_read() {
        let text = "{\n\t\"a\": {\n\t\t\"b\":[1,\t\"\\/\"]\n\t}\n}";
        assert_eq!(parse(text).unwrap().to_json(), json!({"a": {"b": [1, "/"]}}));
    }

    #[test]
    fn what_would_be_dropped_silently_is_refused() {
        assert_eq!(refusal("a: 1\nb: 2\na: 3"), r#"3:1: the key "a" is already on line 1"#);
        assert_eq!(refusal("a: 1\n---\nb: 2"), "3:1: a second YAML document starts here");
        assert_eq!(parse("---\na: 1\n---\n").unwrap().to_json(), json!({"a": 1}));
        assert_eq!(parse_all("a: 1\n---\nb: 2").unwrap().len(), 2);
    }

    #[test]
    fn pasted_text_is_refused_with_its_cause() {
        let hint = |text| parse(text).unwrap_err().hint.unwrap_or_default();
        assert_eq!(hint("a:\n\u{a0}\u{a0}b: 1"), RETYPE_SPACES);
        assert_eq!(hint("a:\u{a0}1\nb: 2"), RETYPE_SPACES);
        assert!(hint("```yaml\na: 1\n```").contains("```"));
        assert!(hint("a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2").contains("merge conflict"));
    }

    #[test]
    fn nesting_is_limited_through_aliases_too() {
        assert!(refusal(&"[".repeat(100_000)).ends_with("nested more than 100 deep"));
        assert!(refusal(&"- ".repeat(100_000)).ends_with("nested more than 100 deep"));
        let chain: String = (1..200).map(|n| format!("k{n}: &k{n} [*k{}]\n", n - 1)).collect();
        assert!(refusal(&format!("k0: &k0 x\n{chain}")).ends_with("nested more than 100 deep"));
        assert_eq!(refusal("&a [*a]"), "1:5: this alias is inside the value that it names");
    }

    #[test]
    fn aliases_cannot_expand_without_bound() {
        let level = |n| format!("k{n}: &k{n} [{}]\n", format!("*k{}, ", n - 1).repeat(10));
        let text = format!("k0: &k0 x\n{}", (1..30).map(level).collect::<String>());
        assert!(refusal(&text).ends_with("aliases expand to more than 2000000 values"));
    }

    #[test]
    fn the_number_of_values_is_limited_however_they_are_written() {
        let within_100 = |text: String| Builder::run(&text, &BTreeSet::new(), 100, &[]);
        assert!(within_100("- 1\n".repeat(90)).is_ok());
        assert!(within_100(format!("['{}']", "[1],".repeat(1000))).is_ok());
        for text in [
            "- 1\n".repeat(110),
            format!("a: [{}]", "[],".repeat(110)),
            format!("[[{}]]", "1,".repeat(1000)),
            "${a}".repeat(110),
            format!("${{a{}}}", ".a".repeat(110)),
        ] {
            assert!(within_100(text).unwrap_err().message.starts_with("there are more than"));
        }
    }

    #[test]
    fn json_is_counted_outside_its_strings() {
        let items = "0,".repeat(MAX_VALUES);
        assert!(has_too_many_values(&format!("[{items}0]")));
        assert!(!has_too_many_values(&format!(r#"["\"{items}"]"#)));
    }
}
