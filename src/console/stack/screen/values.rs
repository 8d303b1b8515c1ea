//! Revealing, copying and tracing the value under the cursor.

use crate::console::dialogs::{Choice, Picker};
use crate::console::input::command::Command;
use crate::console::message::StackEffect;
use crate::console::panes::diff::DiffPane;
use crate::console::stack::view::{Context, Pane, View};
use crate::console::widgets::words;
use crate::diff::Occurrence;
use crate::model::{MASK, Value};

/// Returns whether the cursor went to a secret instead, since it was on none.
pub fn reveal(values: &mut DiffPane, view: &dyn View, cx: &mut Context) -> bool {
    if is_encrypted(values) {
        cx.request(view.source(cx.stack).decrypt());
    } else if values.is_revealing() || values.is_on_secret(cx.focus.pane == Pane::Detail) {
        values.toggle_reveal();
    } else if values.seek_secret() {
        cx.tell(format!("{} again reveals this one", cx.key(Command::Reveal)));
        return true;
    } else {
        cx.refuse("No secret is in sight here");
    }
    false
}

fn is_encrypted(values: &DiffPane) -> bool {
    let mut is_sealed = |value: &Value| value.is_secret() && value.reveal().is_secret();
    values.selected_value().is_some_and(|value| value.any(&mut is_sealed))
}

pub fn copy_urn(view: &dyn View, cx: &mut Context) {
    if let Some(urn) = view.selected_urn(cx.stack) {
        cx.copy(urn.to_string(), "Copied the URN");
    }
}

pub fn copy_value(values: &DiffPane, cx: &mut Context) {
    let Some(text) = values.copy_text() else { return };
    if text.contains(MASK) {
        let reveal = cx.key(Command::Reveal);
        cx.copy(text, &format!("Copied with secrets masked; {reveal} reveals one first"));
    } else {
        cx.copy(text, "Copied");
    }
}

pub fn trace(values: &DiffPane, view: &dyn View, cx: &mut Context) {
    let source = view.source(cx.stack);
    if is_encrypted(values) {
        return cx.request(source.decrypt());
    }
    let Some(secret) = values.selected_value().filter(Value::contains_secret) else {
        return cx.refuse("Put the cursor on a secret to trace it");
    };
    cx.emit(StackEffect::Trace(secret, source.records().into_iter().cloned().collect()));
}

pub fn show_trace(places: Vec<Occurrence>, view: &dyn View, cx: &mut Context) {
    if places.is_empty() {
        return cx.tell("No resource and no output holds this value of the secret");
    }
    let title = format!("The secret rests in {}", words::count(places.len(), "place"));
    let mut choices = Vec::new();
    for place in places {
        let link = view.source(cx.stack).link_to(place.urn.clone());
        let detail = cx.stack.masked(&format!("{} {}", place.side, place.path));
        let mut choice = Choice::new(place.urn.name(), detail, link);
        if !place.marked {
            choice.detail += "  ⚠ not marked secret";
            choice.ink = "warning".into();
        }
        choices.push(choice);
    }
    cx.open(Picker::new(title, choices));
}
