//! Lays a diff tree out as rows, with what is unchanged folded away.

use std::collections::HashSet;

use super::item::hash_of;
use super::leaf::quoted;
use super::tree::{Body, Diff, Forces, Label, Node, Section, Shape};
use super::{Language, Row, Sign, Span, Tone};
use crate::model::{PropertyPath, Segment};

/// An old and a new value that are longer than this together get a row each.
const LONGEST_ON_ONE_ROW: usize = 48;
/// Of a value that is added or removed whole, no more rows than this show at first.
const LONGEST_STRETCH: usize = 1000;

/// Something that opens and closes. It stays the same when a secret is revealed elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fold(u64);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folding {
    all_open: bool,
    toggled: HashSet<Fold>,
}

impl Folding {
    pub fn toggle(&mut self, fold: Fold) {
        if !self.toggled.remove(&fold) {
            self.toggled.insert(fold);
        }
    }

    pub fn toggle_all(&mut self) {
        *self = Self { all_open: !self.all_open, toggled: HashSet::new() };
    }

    fn is_open(&self, fold: Fold, at_first: bool) -> bool {
        let unless_toggled = at_first || self.all_open;
        if self.toggled.contains(&fold) { !unless_toggled } else { unless_toggled }
    }
}

impl Diff {
    pub fn rows(&self, folding: &Folding) -> Vec<Row> {
        let mut writer = Writer { folding, rows: Vec::new(), path: PropertyPath::default() };
        let top = Level {
            fold: Fold(0),
            depth: 0,
            shape: Shape::Map,
            language: None,
            in_full: self.is_listing,
            is_listing: self.is_listing,
        };
        writer.siblings(&self.nodes, top);
        writer.rows
    }
}

struct Writer<'w> {
    folding: &'w Folding,
    rows: Vec<Row>,
    path: PropertyPath,
}

/// What a node's rows take from its parent.
#[derive(Clone, Copy)]
struct Level {
    fold: Fold,
    depth: usize,
    shape: Shape,
    language: Option<Language>,
    /// Unchanged nodes are what is being looked at, not context.
    in_full: bool,
    is_listing: bool,
}

impl Writer<'_> {
    fn siblings(&mut self, nodes: &[Node], level: Level) {
        let context = match (level.shape, level.language) {
            (Shape::Lines, _) => 2,
            (Shape::Documents, _) | (_, None) => 0,
            _ => 1,
        };
        let is_sorted = level.shape == Shape::Map && level.language.is_none();
        let whole =
            level.in_full || nodes.iter().all(|n| n.stands_out() && n.sign == nodes[0].sign);
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        if is_sorted && !level.in_full {
            // Properties have no order of their own, so the changes go first, the weightiest on top.
            order.sort_by_key(|at| {
                let node = &nodes[*at];
                let is_section = matches!(node.label, Label::Section(_));
                (!node.stands_out(), is_section, node.forces == Forces::No)
            });
        }
        let shows = |place: usize| {
            if whole {
                return place < LONGEST_STRETCH || nodes[order[place]].sign == Sign::Update;
            }
            let near = place.saturating_sub(context)..nodes.len().min(place + context + 1);
            order[near].iter().any(|at| nodes[*at].stands_out())
        };
        let places: Vec<(usize, bool)> =
            order.iter().enumerate().map(|(p, at)| (*at, shows(p))).collect();
        for run in places.chunk_by(|a, b| a.1 == b.1) {
            let (start, is_shown) = run[0];
            let fold = Fold(hash_of((level.fold, start, "run")));
            let alone = run.len() == 1 && !is_sorted && !nodes[start].quiet;
            let foldable = !is_shown && !alone;
            if foldable && !self.folding.is_open(fold, false) {
                self.folded(run.iter().map(|(at, _)| &nodes[*at]), fold, level);
                continue;
            }
            let first = self.rows.len();
            for (at, _) in run {
                self.node(&nodes[*at], Fold(hash_of((level.fold, at))), level);
            }
            if foldable {
                for row in &mut self.rows[first..] {
                    row.fold.get_or_insert(fold);
                }
            }
        }
    }

    fn folded<'n>(&mut self, nodes: impl Iterator<Item = &'n Node>, fold: Fold, level: Level) {
        let (mut more, mut unchanged, mut ignored) = (0, 0, 0);
        let mut sign = Sign::Same;
        for node in nodes {
            if node.stands_out() || level.in_full {
                more += 1;
                sign = node.sign;
            } else if node.quiet {
                ignored += 1;
            } else {
                unchanged += 1;
            }
        }
        let counts = [(more, "more"), (unchanged, "unchanged"), (ignored, "ignored")];
        let counted = counts.into_iter().filter(|(count, _)| *count > 0);
        let words: Vec<_> = counted.map(|(count, what)| format!("{count} {what}")).collect();
        let spans = vec![Span::new(&format!("… {}", words.join(", ")), Tone::Note)];
        self.push(sign, level.depth, spans, None).fold = Some(fold);
    }

    fn node(&mut self, node: &Node, fold: Fold, level: Level) {
        let segment = match &node.label {
            Label::Key(key) => Some(Segment::Key(key.clone())),
            Label::Index(index) => Some(Segment::Index(*index)),
            Label::Section(Section { name, .. }) => Some(Segment::Key((*name).into())),
            Label::Line => None,
        };
        let depth = self.path.0.len();
        self.path.0.extend(segment);
        let first = self.rows.len();
        match &node.body {
            Body::One(value) => {
                let spans = [label(node, level), value.clone(), notes(node)].concat();
                self.leaf(node, sign(node), level, spans);
            }
            Body::Both(values) => self.both(node, values, level),
            Body::Branch { shape, language, children } => {
                let indent = if level.shape == Shape::Documents { 0 } else { 1 };
                let inherited = if *shape == Shape::Lines { None } else { level.language };
                let inner = Level {
                    fold,
                    depth: level.depth + indent,
                    shape: *shape,
                    language: language.or(inherited),
                    in_full: level.in_full || node.quiet || node.sign == Sign::Same,
                    ..level
                };
                self.branch(node, children, level, inner);
            }
        }
        // The lines of a text are all about that text.
        for row in
            self.rows[first..].iter_mut().take_while(|row| row.path.0.len() == self.path.0.len())
        {
            row.item = row.item.take().or_else(|| node.item.clone());
        }
        self.path.0.truncate(depth);
    }

    fn leaf(&mut self, node: &Node, sign: Sign, level: Level, spans: Vec<Span>) -> &mut Row {
        let row = self.push(sign, level.depth, spans, level.language);
        row.is_change = node.stands_out();
        row.is_masked = node.masked;
        row
    }

    fn both(&mut self, node: &Node, [old, new]: &[Vec<Span>; 2], level: Level) {
        let label = label(node, level);
        let length: usize = old.iter().chain(new).map(|span| span.text.len()).sum();
        let is_opaque = new.iter().all(|span| span.tone != Tone::Value);
        if level.language.is_some() {
            self.leaf(node, Sign::Remove, level, [label.clone(), old.clone()].concat());
            self.leaf(node, Sign::Add, level, [label, new.clone(), notes(node)].concat());
        } else if length <= LONGEST_ON_ONE_ROW || is_opaque {
            let [old, new] = [(old, Tone::Old), (new, Tone::New)].map(|(spans, tone)| {
                let toned = |span: &Span| match span.tone {
                    Tone::Value => Span { tone, ..span.clone() },
                    _ => span.clone(),
                };
                spans.iter().map(toned).collect::<Vec<_>>()
            });
            let arrow = vec![Span::new(" → ", Tone::Punctuation)];
            let after = [new, notes(node)].concat();
            let halves = [[label.clone(), old].concat(), [label, after.clone()].concat()];
            let spans = [halves[0].clone(), arrow, after].concat();
            self.leaf(node, sign(node), level, spans).halves = Some(halves.into());
        } else {
            self.leaf(node, sign(node), level, heading(label, notes(node)));
            let below = Level { depth: level.depth + 1, ..level };
            self.leaf(node, Sign::Remove, below, old.clone());
            self.leaf(node, Sign::Add, below, new.clone());
        }
    }

    fn branch(&mut self, node: &Node, children: &[Node], level: Level, mut inner: Level) {
        let starts_document = matches!(node.body, Body::Branch { language: Some(_), .. });
        let [opening, closing] = if inner.shape == Shape::Map { ["{", "}"] } else { ["[", "]"] };
        let closed = matches!(node.label, Label::Section(Section { closed: true, .. }));
        let at_first = !closed && (node.stands_out() || level.in_full);
        let open = !children.is_empty() && self.folding.is_open(inner.fold, at_first);
        let braces = open && inner.language == Some(Language::Json) && inner.shape != Shape::Lines;
        inner.in_full &= level.is_listing || !children.iter().any(|child| child.quiet);

        let label = label(node, level);
        let punctuation = |text: &str| vec![Span::new(text, Tone::Punctuation)];
        let spans = if children.is_empty() {
            let empty = if inner.shape == Shape::Lines {
                "\"\"".into()
            } else {
                [opening, closing].concat()
            };
            [label, punctuation(&empty), notes(node)].concat()
        } else if !open {
            [label, vec![Span::new(&contents(node, inner.shape), Tone::Note)], notes(node)].concat()
        } else if braces {
            [label, punctuation(opening), notes(node)].concat()
        } else {
            heading(label, notes(node))
        };
        // Inside a document the way to a change is context, as it is in a patch.
        let passes = open && node.sign == Sign::Update && node.forces != Forces::Here;
        let shown = if passes && level.language.is_some() { Sign::Same } else { sign(node) };
        let row = self.leaf(node, shown, level, spans);
        row.is_change &= !open || node.sign != Sign::Update;
        if !children.is_empty() {
            row.fold = Some(inner.fold);
        }
        if open {
            self.siblings(children, inner);
        }
        if braces {
            let sign = if node.sign == Sign::Update { Sign::Same } else { node.sign };
            let language = if starts_document { level.language } else { inner.language };
            let row = self.push(sign, level.depth, punctuation(closing), language);
            row.fold = Some(inner.fold);
            row.is_change = sign != Sign::Same;
        }
    }

    fn push(
        &mut self,
        sign: Sign,
        depth: usize,
        spans: Vec<Span>,
        language: Option<Language>,
    ) -> &mut Row {
        self.rows.push_mut(Row {
            sign,
            depth,
            spans,
            halves: None,
            path: self.path.clone(),
            language,
            fold: None,
            is_change: false,
            is_masked: false,
            item: None,
        })
    }
}

fn sign(node: &Node) -> Sign {
    if node.sign == Sign::Update && node.forces != Forces::No { Sign::Replace } else { node.sign }
}

/// What stands in front of a value, with the space after it.
fn label(node: &Node, level: Level) -> Vec<Span> {
    let punctuation = |text| Span::new(text, Tone::Punctuation);
    let key = |key: &str| vec![Span::new(key, Tone::Key), punctuation(": ")];
    match (&node.label, level.language) {
        (Label::Key(name), Some(Language::Json)) => key(&quoted(name, None)),
        (Label::Key(name), _) if name.trim() != name || name.is_empty() => key(&quoted(name, None)),
        (Label::Key(name), _) => key(name),
        (Label::Section(Section { name, .. }), _) => {
            vec![Span::new(name, Tone::Key), punctuation(" ")]
        }
        (Label::Index(_), _) if level.shape == Shape::Documents => vec![punctuation("--- ")],
        (Label::Index(_), Some(Language::Yaml)) => vec![punctuation("- ")],
        (Label::Index(index), None) => key(&format!("[{index}]")),
        (Label::Index(_) | Label::Line, _) => Vec::new(),
    }
}

/// A label with no value after it.
fn heading(mut label: Vec<Span>, notes: Vec<Span>) -> Vec<Span> {
    if let Some(last) = label.last_mut() {
        last.text.truncate(last.text.trim_end().len());
    }
    [label, notes].concat()
}

fn notes(node: &Node) -> Vec<Span> {
    let mut spans = Vec::new();
    if !node.notes.is_empty() {
        spans.push(Span::new(&format!("  ({})", node.notes.join(", ")), Tone::Note));
    }
    if node.forces == Forces::Here {
        spans.push(Span::new("  ← forces replace", Tone::Forces));
    }
    spans
}

/// What a closed branch holds.
fn contents(node: &Node, shape: Shape) -> String {
    let changed = node.children().iter().filter(|child| child.sign != Sign::Same).count();
    let count = node.children().len();
    let (one, many) = match shape {
        _ if node.sign == Sign::Update && changed > 0 => return format!("… {changed} changed"),
        Shape::Map => ("entry", "entries"),
        Shape::List => ("item", "items"),
        Shape::Documents => ("document", "documents"),
        Shape::Lines => ("line", "lines"),
    };
    format!("… {count} {}", if count == 1 { one } else { many })
}
