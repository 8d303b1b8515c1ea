//! Rewrites plain values in Python, TypeScript and JavaScript. A value is replaced only if it reads
//! as just what the program gave, so a text that is misread here is left alone.

mod syntax;
mod tokens;
mod writer;

use self::syntax::Expression;
use self::tokens::{Language, Token, items, span, tokens};
use self::writer::Writer;
use super::{COMPUTED, Change, Declaration, Edit, Found, splice_of};
use crate::codegen::names::snake;
use crate::model::{Segment, Value};

pub struct Script {
    text: String,
    language: Language,
    tokens: Vec<Token>,
}

impl Script {
    pub fn python(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            language: Language::Python,
            tokens: tokens(text, Language::Python),
        }
    }

    pub fn javascript(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            language: Language::JavaScript,
            tokens: tokens(text, Language::JavaScript),
        }
    }

    /// `None` if two of them overlap.
    pub fn edited(&self, edits: &[&Edit]) -> Option<String> {
        let splices = edits.iter().filter_map(|edit| match edit {
            Edit::Splice(range, text) => Some((range, text)),
            _ => None,
        });
        let mut splices: Vec<_> = splices.collect();
        splices.sort_by_key(|(range, _)| (range.start, range.end));
        let mut result = String::new();
        let mut done = 0;
        for (range, text) in splices {
            result += self.text.get(done..range.start)?;
            result += text;
            done = range.end;
        }
        Some(result + &self.text[done..])
    }

    pub(super) fn rewrite_resource(&self, at: &Declaration, change: &Change, found: &mut Found) {
        let Some(arguments) = self.arguments(at) else {
            return found.add(change, Err("its declaration was not found"));
        };
        let second = items(arguments).get(1).copied();
        match (self.language, second) {
            (Language::Python, Some(args)) if self.entry(args, true).is_none() => {
                self.rewrite(args, change, found)
            }
            (Language::Python, _) => self.rewrite_map(arguments, change, found),
            (Language::JavaScript, Some(args)) => self.rewrite(args, change, found),
            (Language::JavaScript, None) => {
                let args = self.writer().value(change.new);
                found.add(
                    change,
                    args.map(|args| self.writer().change_items(arguments, &[], 1, &[args])),
                );
            }
        }
    }

    fn rewrite(&self, written: &[Token], change: &Change, found: &mut Found) {
        match (self.expression(written), change.old, change.new) {
            (Expression::Plain(value), ..) if value.same_as(change.old) => {
                found
                    .add(change, self.writer().replace(written, change.new).map(|edit| vec![edit]));
            }
            (Expression::Map(bracketed), Value::Object(_), Value::Object(_)) => {
                self.rewrite_map(bracketed, change, found);
            }
            (Expression::List(bracketed), Value::Array(old), Value::Array(new))
                if items(bracketed).len() == old.len() =>
            {
                if old.len() == new.len() {
                    let parts = change.parts();
                    for (index, item) in items(bracketed).into_iter().enumerate() {
                        if let Some((_, part)) =
                            parts.iter().find(|(at, _)| *at == Segment::Index(index))
                        {
                            self.rewrite(item, part, found);
                        }
                    }
                    return;
                }
                let (gone, added) = splice_of(old, new);
                let written =
                    |it: &Value| self.writer().value(&self.spelt_like(it, old, bracketed));
                let added: Result<Vec<_>, _> = added.iter().map(written).collect();
                let places: Vec<_> = gone.clone().collect();
                found.add(
                    change,
                    added.map(|it| self.writer().change_items(bracketed, &places, gone.end, &it)),
                );
            }
            (Expression::Json(inside), ..) if let Some([old, new]) = change.as_documents() => {
                self.rewrite(inside, &change.of(&old, &new), found);
            }
            (Expression::Variable(name), ..)
                if let Some((value, uses)) = self.variable(name)
                    && let Some(change) = change.through(name, uses) =>
            {
                self.rewrite(value, &change, found);
            }
            (Expression::Config(key), ..)
                if let Some(change) = change.through(key, self.reads_of(key)) =>
            {
                found.add(&change, Ok(vec![change.in_config(key, Vec::new())]));
            }
            _ => found.add(change, Err(COMPUTED)),
        }
    }

    /// Entries are added and removed in one go, since they share their commas.
    fn rewrite_map(&self, bracketed: &[Token], change: &Change, found: &mut Found) {
        let is_call = bracketed[0].is(b'(');
        let items = items(bracketed);
        let entries: Vec<_> = items.iter().map(|item| self.entry(item, is_call)).collect();
        let has_spread = items.iter().any(|item| item[0].is(b'*') || item[0].is(b'.'));
        let mut gone = Vec::new();
        let mut added = Vec::new();
        let mut reshaped = Vec::new();
        for (segment, part) in change.parts() {
            let Segment::Key(key) = &segment else { continue };
            let place_of = |is_it: &dyn Fn(&str) -> bool| {
                entries.iter().rposition(|entry| entry.as_ref().is_some_and(|it| is_it(it.key)))
            };
            let is_in_snake_case = |written: &str| {
                self.language == Language::Python
                    && !part.old.is_null()
                    && written.replace('_', "").eq_ignore_ascii_case(key)
            };
            let place = place_of(&|written| written == key).or_else(|| place_of(&is_in_snake_case));
            match place.and_then(|place| Some((place, entries[place].as_ref()?))) {
                Some((_, entry)) if !part.new.is_null() => self.rewrite(entry.value, &part, found),
                Some((place, _)) if !has_spread => {
                    gone.push(place);
                    reshaped.push(part);
                }
                None if part.old.is_null() && !has_spread => {
                    match self.writer().entry(key, part.new, is_call) {
                        Ok(entry) => {
                            added.push(entry);
                            reshaped.push(part);
                        }
                        Err(why) => found.add(&part, Err(why)),
                    }
                }
                _ => found.add(&part, Err(COMPUTED)),
            }
        }
        let edits = self.writer().change_items(bracketed, &gone, items.len(), &added);
        for part in reshaped {
            found.add(&part, Ok(edits.clone()));
        }
    }

    /// With its keys in snake case, if the list has those of its `items` so.
    fn spelt_like(&self, value: &Value, items: &[Value], list: &[Token]) -> Value {
        let written = &self.text[span(list)];
        let mut keys = items.iter().filter_map(Value::as_object).flat_map(|map| map.keys());
        let is_snake = keys.any(|key| snake(key) != *key && written.contains(&snake(key)));
        match value {
            Value::Object(map) if is_snake && self.language == Language::Python => {
                Value::Object(map.iter().map(|(key, part)| (snake(key), part.clone())).collect())
            }
            _ => value.clone(),
        }
    }

    fn writer(&self) -> Writer<'_> {
        Writer { text: &self.text, language: self.language }
    }
}
