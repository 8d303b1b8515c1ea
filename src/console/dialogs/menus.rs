//! The help, the palette, and the pickers of stacks and themes.

use indexmap::IndexMap;

use super::{Choice, Picker, Reader};
use crate::automation::StackSummary;
use crate::console::input::command::Scope;
use crate::console::intent::Intent;
use crate::console::state::Console;
use crate::console::widgets::{Prose, words};

const LEGEND: &str = "+ create   ~ update   ± replace   - delete   ≈ amend, in the state only\n\
                      ⊘ left out   ◎ targeted\n\
                      ✓ done   ✗ failed or blocked   ‖ held   ⚠ has findings";

impl Console {
    /// Every key, with those that work here and now first.
    pub fn open_help(&mut self) {
        let keymap = &self.settings.keymap;
        let here = self.scopes().into_iter().map(|scope| (scope.title(), Prose::default()));
        let mut sections: IndexMap<&str, Prose> = here.collect();
        for binding in keymap.bindings() {
            let keys: Vec<_> = binding.keys.iter().map(ToString::to_string).collect();
            let keys = if keys.is_empty() { keymap.label(binding.command) } else { keys.join(" ") };
            let section = sections.entry(binding.scopes[0].title()).or_default();
            section.item((format!("  {keys:<16} "), "key"), &binding.about, "text");
        }
        let mut help = Prose::of(LEGEND, "muted");
        for (title, section) in sections {
            help.gap().say(title, "title").append(section);
        }
        self.open(Reader::new("Keys", help));
    }

    pub fn open_palette(&mut self) {
        let (keymap, mut scopes) = (&self.settings.keymap, self.scopes());
        scopes.retain(|scope| *scope != Scope::Moving);
        let usable: IndexMap<_, _> = keymap.within(&scopes).map(|it| (&it.name, it)).collect();
        let choices = (usable.values())
            .filter(|binding| !(self.place.read_only && binding.command.writes()))
            .map(|binding| Choice {
                key: keymap
                    .working_key(binding, &scopes)
                    .map_or(String::new(), |it| it.to_string()),
                ..Choice::new(&binding.name, &binding.about, Intent::Command(binding.command))
            });
        let palette = Picker::new("Commands", choices.collect());
        self.open(palette);
    }

    pub fn pick_stack(&mut self, stacks: &[StackSummary]) {
        let existing = stacks.iter().map(|stack| {
            let facts = [
                stack.resource_count.map(|count| words::count(count, "resource")),
                stack.last_update.map(|time| format!("updated {}", words::ago(time, self.now))),
                stack.update_in_progress.then(|| "locked".to_owned()),
                (stack.name == self.stack_name()).then(|| "open now".to_owned()),
            ];
            let facts: Vec<_> = facts.into_iter().flatten().collect();
            Choice::new(&stack.name, facts.join(", "), Intent::OpenStack(stack.name.clone()))
        });
        let new = Choice::new("New stack…", "", Intent::NameStack);
        let choices = existing.chain((!self.place.read_only).then_some(new)).collect();
        self.open(Picker::new("Stacks", choices));
    }

    pub fn pick_theme(&mut self) {
        let themes = self.settings.themes.iter().enumerate();
        let choices = themes.map(|(index, (name, _))| Choice::new(name, "", Intent::Theme(index)));
        let picker = Picker::new("Themes", choices.collect());
        self.open(picker);
    }

    pub fn use_theme(&mut self, index: usize) {
        match self.settings.themes.get(index).cloned() {
            Some((name, Ok(theme))) => {
                self.settings.theme = theme;
                self.tell(format!("To keep it, put theme = {name:?} in console.toml"));
            }
            Some((_, Err(error))) => self.report(&error, None),
            None => {}
        }
    }
}
