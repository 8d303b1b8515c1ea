//! Builds the diff tree from two items.

mod secrets;
mod strings;

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::align::{align, text_likeness};
use super::item::{Item, Kind};
use super::leaf::{self, UNKNOWN};
use super::marks::{Mark, Marked, Marks};
use super::tree::{Body, Forces, Label, Node, Section, Shape};
use super::{Language, Masking, Reveal, Sign, Span, Tone, conceal, sets};
use crate::model::{MASK, Segment};

/// How long one diff may search for the shortest way to say what changed.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// The old and the new item. At least one is set.
type Sides<'i> = [Option<&'i Item>; 2];

pub(super) struct Comparer<'c> {
    masking: &'c Masking,
    deadline: Instant,
    /// Any value may then take the place of one that was not known.
    pub old_is_preview: bool,
}

/// Where in the value the comparison is.
#[derive(Clone)]
struct Place<'c> {
    marked: Marked<'c>,
    /// What is left of the way to the revealed path. Empty at and below it.
    to_revealed: Option<&'c [Segment]>,
    language: Option<Language>,
    /// How many documents and encodings this is inside.
    layers: usize,
}

impl<'c> Comparer<'c> {
    pub fn new(masking: &'c Masking) -> Self {
        Self { masking, deadline: Instant::now() + TIME_LIMIT, old_is_preview: false }
    }

    /// Compares two maps of properties.
    pub fn properties(&self, sides: Sides, marks: &Marks) -> Vec<Node> {
        let mut nodes = self.entries(sides, &self.top(marks));
        for node in nodes.iter_mut().filter(|node| node.sign == Sign::Same) {
            let Label::Key(key) = &node.label else { continue };
            let marked = marks.root().child(&Segment::Key(key.clone()));
            if marked.leads_to(Mark::Reported) {
                node.sign = Sign::Update;
                node.notes.push("the provider reports a change".into());
                node.forces = if marked.leads_to(Mark::Forces) { Forces::Here } else { Forces::No };
            }
        }
        nodes
    }

    /// Compares two maps under a heading, unless both are empty.
    pub fn section(&self, section: Section, sides: Sides, marks: &Marks) -> Option<Node> {
        let place = self.top(marks);
        let segment = Segment::Key(section.name.into());
        let place = Place { marked: place.marked.clone(), ..place.child(&segment, &segment) };
        let children = self.entries(sides, &place);
        let label = Label::Section(section);
        if children.is_empty() {
            None
        } else {
            Some(branch(label, sides, Shape::Map, None, children))
        }
    }

    fn top<'p>(&'p self, marks: &'p Marks) -> Place<'p> {
        let to_revealed = match &self.masking.reveal {
            Reveal::Path(path) => Some(path.0.as_slice()),
            _ => None,
        };
        Place { marked: marks.root(), to_revealed, language: None, layers: 0 }
    }

    fn reveals(&self, place: &Place) -> bool {
        self.masking.reveal == Reveal::Everything || place.is_revealed()
    }

    fn masked<'t>(&self, text: &'t str, place: &Place) -> Cow<'t, str> {
        if self.reveals(place) { text.into() } else { conceal(text, &self.masking.scrubber) }
    }

    /// Adds one node, or two where the old and the new value have nothing in common.
    fn compare(&self, label: Label, mut sides: Sides, place: &Place, nodes: &mut Vec<Node>) {
        if self.old_is_preview
            && sides[1].is_some()
            && sides[0].is_some_and(|old| matches!(old.opened().kind, Kind::Unknown))
        {
            sides[0] = sides[1];
        }
        let Some(mut node) = self.node(label.clone(), sides, place) else {
            self.compare(label.clone(), [sides[0], None], place, nodes);
            return self.compare(label, [None, sides[1]], place, nodes);
        };
        if node.sign != Sign::Same {
            let forced_below = node.children().iter().any(|child| child.forces != Forces::No);
            if forced_below {
                node.forces = Forces::Below;
            } else if place.marked.leads_to(Mark::Forces) {
                node.forces = Forces::Here;
            }
            if place.marked.is(Mark::Ignored) {
                node.quiet = true;
                node.notes.push("ignored".into());
            }
        }
        nodes.push(node);
    }

    fn node(&self, label: Label, sides: Sides, place: &Place) -> Option<Node> {
        if place.marked.is(Mark::Hidden) && !place.is_revealed() {
            let body = Body::One(vec![Span::new("(hidden by hideDiffs)", Tone::Note)]);
            return Some(Node { masked: true, ..Node::new(label, sign(sides), body) });
        }
        let all = |test: fn(&Kind) -> bool| sides.iter().flatten().all(|item| test(&item.kind));
        let mut node = if sides.iter().flatten().any(|item| item.is_secret()) {
            return self.secret(label, sides, place);
        } else if let [Some(old), Some(Item { kind: Kind::Unknown, .. })] = sides
            && !matches!(old.kind, Kind::Unknown)
        {
            let body = Body::Both([self.abbreviated(old, place), unknown()]);
            Node::new(label, Sign::Update, body).noting("might change")
        } else if all(|kind| matches!(kind, Kind::Map(_))) {
            branch(label, sides, Shape::Map, None, self.entries(sides, place))
        } else if all(|kind| matches!(kind, Kind::List(_))) {
            let lists = sides.map(|side| match side.map(|item| &item.kind) {
                Some(Kind::List(items)) => &items[..],
                _ => &[],
            });
            branch(label, sides, Shape::List, None, self.elements(lists, place))
        } else if all(|kind| matches!(kind, Kind::Text(_))) {
            self.strings(label, sides.map(|side| side.and_then(Item::as_text)), place)
        } else if all(is_short_scalar) {
            self.scalars(label, sides, place)
        } else {
            return None;
        };
        if sign(sides) == Sign::Same {
            node.sign = Sign::Same;
        }
        // What is shown masked is copied masked.
        let is_hidden = matches!(&node.body, Body::Both([_, new]) if *new == leaf::spans(MASK));
        node.item =
            sides[1].or(sides[0]).map(if is_hidden { Item::to_secret } else { Item::clone });
        Some(node)
    }

    fn entries(&self, sides: Sides, place: &Place) -> Vec<Node> {
        let [old, new] = sides.map(|side| match side.map(|item| &item.kind) {
            Some(Kind::Map(entries)) => &entries[..],
            _ => &[],
        });
        let mut unmatched: HashMap<&str, usize> =
            old.iter().enumerate().map(|(at, (key, _))| (key.as_str(), at)).collect();
        let matches: Vec<_> = new.iter().map(|(key, _)| unmatched.remove(key.as_str())).collect();
        let mut removed: Vec<usize> = unmatched.into_values().collect();
        removed.sort_unstable();
        let mut removed = removed.into_iter().peekable();

        let mut nodes = Vec::new();
        let mut entry = |key: &str, sides: Sides| {
            let shown = self.masked(key, place).into_owned();
            let place = place.child(&Segment::Key(key.into()), &Segment::Key(shown.clone()));
            self.compare(Label::Key(shown), sides, &place, &mut nodes);
        };
        // A removed key keeps its place among those that stay.
        for ((key, item), was) in new.iter().zip(matches) {
            let comes_first = |at: &usize| was.map_or(old[*at].0 < *key, |was| *at < was);
            while let Some(at) = removed.next_if(comes_first) {
                entry(&old[at].0, [Some(&old[at].1), None]);
            }
            entry(key, [was.map(|at| &old[at].1), Some(item)]);
        }
        for at in removed {
            entry(&old[at].0, [Some(&old[at].1), None]);
        }
        nodes
    }

    fn elements(&self, [old, new]: [&[Item]; 2], place: &Place) -> Vec<Node> {
        let [before, after] = [old, new].map(|items| sets::identities(items, &place.marked));
        let order = if place.marked.is(Mark::Unordered) {
            sets::order_like(&before, &after, |i, j| likeness(&old[i], &new[j]))
        } else {
            (0..old.len()).collect()
        };
        let before = Vec::from_iter(order.iter().map(|at| before[*at]));
        let mut nodes = Vec::new();
        let rate = |i: usize, j: usize| likeness(&old[order[i]], &new[j]);
        for (i, j) in align(&before, &after, self.deadline, rate) {
            let i = i.map(|i| order[i]);
            let index = j.or(i).unwrap_or_default();
            let sides = [i.map(|i| &old[i]), j.map(|j| &new[j])];
            let place = place.child(&Segment::Index(index), &Segment::Index(index));
            self.compare(Label::Index(index), sides, &place, &mut nodes);
            if let Some(node) = nodes.last_mut()
                && !node.children().is_empty()
                && !matches!(node.sign, Sign::Add | Sign::Remove)
                && let Some(name) = sides[1].or(sides[0]).and_then(Item::name)
            {
                node.notes.push(format!("{:.80}", self.masked(&name, &place)));
            }
        }
        nodes
    }

    fn scalars(&self, label: Label, sides: Sides, place: &Place) -> Node {
        let written = sides.map(|side| match side.map(|item| &item.kind) {
            Some(Kind::Text(text)) => leaf::quoted(&self.masked(text, place), place.language),
            Some(Kind::Literal(text)) => self.masked(text, place).into_owned(),
            Some(_) => UNKNOWN.into(),
            None => String::new(),
        });
        let spans = |text: &str| if text == UNKNOWN { unknown() } else { leaf::spans(text) };
        let masked = written.iter().any(|text| text.contains(MASK));
        let node = match (sign(sides), &written) {
            (Sign::Remove, [old, _]) => Node::new(label, Sign::Remove, Body::One(spans(old))),
            // Whatever a known secret replaces, or is replaced by, is likely to be one too.
            (Sign::Update, [old, new]) if old == MASK || new == MASK => {
                Node::new(label, Sign::Update, Body::Both([spans(MASK), spans(MASK)]))
                    .noting("changed")
            }
            (Sign::Update, [old, new]) if old == UNKNOWN => {
                Node::new(label, Sign::Update, Body::Both([unknown(), spans(new)]))
            }
            (Sign::Update, [old, new]) => {
                let mut node = Node::new(label, Sign::Update, Body::Both(leaf::by_words(old, new)));
                if masked && old == new {
                    node.notes.push("the secret changed".into());
                }
                node
            }
            (sign, [_, new]) => Node::new(label, sign, Body::One(spans(new))),
        };
        Node { masked, ..node }
    }

    /// A value in a few words.
    fn abbreviated(&self, item: &Item, place: &Place) -> Vec<Span> {
        const LONGEST: usize = 200;
        leaf::spans(&match &item.kind {
            Kind::Text(text) => {
                let text = self.masked(text, place);
                let start = format!("{:.LONGEST$}", text.lines().next().unwrap_or_default());
                let more = if start.len() < text.len() { "…" } else { "" };
                leaf::quoted(&(start + more), place.language)
            }
            Kind::Literal(text) => self.masked(text, place).into_owned(),
            Kind::List(_) => "[…]".into(),
            _ => "{…}".into(),
        })
    }
}

impl Place<'_> {
    /// `shown` differs from `real` for a key that is itself masked.
    fn child(&self, real: &Segment, shown: &Segment) -> Self {
        let to_revealed = self.to_revealed.and_then(|way| match way {
            [] => Some(way),
            [next, rest @ ..] if next == shown => Some(rest),
            _ => None,
        });
        Self { marked: self.marked.child(real), to_revealed, ..*self }
    }

    fn is_revealed(&self) -> bool {
        self.to_revealed.is_some_and(<[Segment]>::is_empty)
    }
}

fn sign(sides: Sides) -> Sign {
    match sides {
        [None, _] => Sign::Add,
        [_, None] => Sign::Remove,
        [Some(old), Some(new)] if old.hash == new.hash => Sign::Same,
        _ => Sign::Update,
    }
}

fn branch<T>(
    label: Label,
    sides: [Option<T>; 2],
    shape: Shape,
    language: Option<Language>,
    children: Vec<Node>,
) -> Node {
    let changed = children.iter().any(|child| child.sign != Sign::Same);
    let sign = match sides {
        [None, _] => Sign::Add,
        [_, None] => Sign::Remove,
        _ if changed => Sign::Update,
        _ => Sign::Same,
    };
    let quiet = changed && !children.iter().any(Node::stands_out);
    Node { quiet, ..Node::new(label, sign, Body::Branch { shape, language, children }) }
}

fn unknown() -> Vec<Span> {
    vec![Span::new(UNKNOWN, Tone::Unknown)]
}

fn is_short_scalar(kind: &Kind) -> bool {
    match kind {
        Kind::Text(text) => strings::is_short(text),
        _ => matches!(kind, Kind::Literal(_) | Kind::Unknown),
    }
}

/// How much two elements look like one element before and after an edit.
fn likeness(old: &Item, new: &Item) -> usize {
    const SAME_NAME: usize = 1000;
    const FIELDS_WEIGHED: usize = 32;
    match (&old.kind, &new.kind) {
        // These pair with anything, so that what they replace is masked or marked as uncertain.
        (Kind::Secret(_) | Kind::Sealed(_), _)
        | (_, Kind::Secret(_) | Kind::Sealed(_) | Kind::Unknown)
        | (Kind::Unknown, _) => 1,
        (Kind::Text(old), Kind::Text(new)) => text_likeness(old, new),
        (Kind::Map(before), Kind::Map(after)) => match (old.name(), new.name()) {
            (Some(old), Some(new)) if old == new => SAME_NAME,
            (Some(_), Some(_)) => 0,
            _ => {
                let after = &after[..after.len().min(FIELDS_WEIGHED)];
                let kept = |(key, item): &&(String, Item)| {
                    after.iter().any(|(k, other)| k == key && other.hash == item.hash)
                };
                1 + before.iter().take(FIELDS_WEIGHED).filter(kept).count()
            }
        },
        (Kind::List(_), Kind::List(_)) => 1,
        _ => 0,
    }
}
