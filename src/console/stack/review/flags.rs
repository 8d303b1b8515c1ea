//! The command line that does what a plan and its marks would.

use std::path::Path;

use super::Review;
use crate::console::dialogs::Reader;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::state::Console;
use crate::console::widgets::Prose;
use crate::model::Operation;

impl Console {
    pub fn show_flags(&mut self) {
        if !self.has_plan() {
            return;
        }
        let Some(parts) =
            self.review.command_line(self.stack_name(), self.place.config_file.as_deref())
        else {
            return self.refuse("Every step is left out, so there is nothing to run");
        };
        let mut lines = Prose::default();
        for (index, part) in parts.iter().enumerate() {
            let (word, rest) = part.split_once(' ').unwrap_or((part, ""));
            let indent = if index == 0 { "" } else { "  " };
            let goes_on = if index + 1 < parts.len() { " \\" } else { "" };
            lines.item((format!("{indent}{word} "), "key"), format!("{rest}{goes_on}"), "text");
        }
        let reader = Reader::new("The same on a command line", lines);
        self.open(reader.offering(Command::Copy, "copy", Intent::Copy(parts.join(" "))));
    }
}

impl Review {
    /// In parts that each stand on a line. `None` if the marks leave nothing to target.
    fn command_line(&self, stack: &str, config_file: Option<&Path>) -> Option<Vec<String>> {
        let (request, options) = (&self.request, &self.request.options);
        let verb = match request.operation {
            Operation::Refresh => "refresh",
            Operation::Destroy => "destroy",
            _ => "up",
        };
        let mut parts = vec![format!("plumb {verb} {}", flag("--stack", stack))];
        parts.extend(flags("--config-file", config_file.map(Path::to_string_lossy)));
        parts.extend(self.selection()?);
        parts.extend(flags("--replace", &options.replace));
        parts.extend(flags("--assume-same", &options.assume_same));
        parts.extend(flags("--assume-distinct", &options.assume_distinct));
        for (urn, id) in &options.pending_creates.import {
            parts.extend(flags("--import-pending-creates", [urn.as_str(), id]));
        }
        let packs = request.policy_packs.iter().filter(|_| verb == "up");
        parts
            .extend(flags("--policy-pack", packs.clone().map(|it| it.directory.to_string_lossy())));
        if packs.clone().any(|pack| pack.config.is_some()) {
            let configs = packs.map(|it| it.config.as_ref().map(|path| path.to_string_lossy()));
            parts.extend(flags("--policy-pack-config", configs.map(Option::unwrap_or_default)));
        }
        parts.extend(switches([
            ("--refresh", options.refresh),
            ("--refresh=false", request.never_refresh && !options.refresh && verb != "refresh"),
            ("--run-program", options.run_program),
            ("--continue-on-error", options.continue_on_error),
            ("--ignore-protect", options.ignore_protect),
            ("--expect-gone", options.expect_gone || self.proposal.plan.vanished.is_some()),
            ("--clear-pending-creates", options.pending_creates.clear_all),
        ]));
        Some(parts)
    }

    /// The flags that choose the steps.
    fn selection(&self) -> Option<Vec<String>> {
        let options = &self.request.options;
        if self.marks.is_empty() {
            let lists = flags("--target", &options.targets);
            let lists = lists.chain(flags("--exclude", &options.excludes));
            let switches = switches([
                ("--target-dependents", options.target_dependents),
                ("--exclude-dependents", options.exclude_dependents),
                ("--exclude-protected", options.exclude_protected),
            ]);
            return Some(lists.chain(switches).collect());
        }
        let (mut out, mut kept) = (Vec::new(), Vec::new());
        for (step, why) in self.proposal.plan.steps().zip(self.marks.left_out(&self.proposal)) {
            if step.is_change() && !step.urn().is_default_provider() {
                if why.is_some() { &mut out } else { &mut kept }.push(step.urn().to_pattern());
            }
        }
        out.sort_unstable();
        kept.sort_unstable();
        // Beside any of these, one more `--exclude` is refused or leaves out too much.
        let needs_targets = !self.marks.targets.is_empty()
            || !options.targets.is_empty()
            || options.exclude_dependents
            || options.exclude_protected;
        match needs_targets {
            true => (!kept.is_empty()).then(|| flags("--target", kept).collect()),
            false => {
                Some(flags("--exclude", &options.excludes).chain(flags("--exclude", out)).collect())
            }
        }
    }
}

fn flag(name: &str, value: &str) -> String {
    format!("{name} {}", shlex::try_quote(value).unwrap_or_default())
}

fn flags(name: &str, values: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = String> {
    values.into_iter().map(move |value| flag(name, value.as_ref()))
}

fn switches<const N: usize>(all: [(&str, bool); N]) -> impl Iterator<Item = String> {
    all.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned())
}
