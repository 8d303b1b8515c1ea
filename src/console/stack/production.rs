//! Marking a stack as production.

use super::view::Context;
use crate::console::dialogs::Question;
use crate::console::intent::Intent;
use crate::console::widgets::Prose;

pub fn propose(cx: &mut Context) {
    if cx.stack.info.is_estate() {
        return cx.refuse("Go into a stack for that");
    }
    let effect = "Everyone who works on a production stack has to type its name to approve a step \
                  that deletes, replaces or has a risk.";
    let body = Prose::of(effect, "text");
    let intent = Intent::MarkProduction(!cx.stack.is_production);
    cx.ask(if cx.stack.is_production {
        Question::new("Take the production mark off?", body, "take it off", intent)
            .confirmed_by_typing(cx.stack.info.name())
    } else {
        Question::new("Mark the stack as production?", body, "mark it", intent)
    });
}

pub fn marked(is_production: bool, cx: &mut Context) {
    let done =
        if is_production { "Marked as production" } else { "No longer marked as production" };
    cx.log("accent", done);
    cx.tell(format!("✓ {done}"));
    cx.request(Intent::LoadState);
    cx.request(Intent::PreviewAfresh);
}
