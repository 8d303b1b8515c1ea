//! What to quote of the output of a process that has failed.

use std::collections::VecDeque;

const MOST_LINES: usize = 40;

/// The last lines of output, or the first of a Go panic, whose cause stands above a long trace.
#[derive(Default)]
pub(super) struct LastWords {
    lines: VecDeque<String>,
    panicked: bool,
}

impl LastWords {
    pub fn hear(&mut self, line: &str) {
        if is_log(line) || line.trim().is_empty() {
            return;
        }
        if !self.panicked && (line.starts_with("panic: ") || line.starts_with("fatal error: ")) {
            self.lines.clear();
            self.panicked = true;
        }
        if self.lines.len() == MOST_LINES {
            if self.panicked {
                return;
            }
            self.lines.pop_front();
        }
        self.lines.push_back(line.to_owned());
    }

    /// `text`, followed by the lines if there are any.
    pub fn after(&self, mut text: String) -> String {
        if !self.lines.is_empty() {
            text.push_str(". Its last output:");
            text.extend(self.lines.iter().flat_map(|line| ["\n  ", line]));
        }
        text
    }
}

/// Providers' logs quote requests and responses, and with them secrets that plumb has not met yet.
fn is_log(line: &str) -> bool {
    line.starts_with("{\"@")
        || ["[TRACE]", "[DEBUG]", "[INFO]"].iter().any(|level| line.contains(level))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_quoted_from_its_first_line_and_logs_never_are() {
        let mut words = LastWords::default();
        let lines = ["earlier", "panic: nil map", r#"{"@level":"debug","body":"hunter2"}"#];
        lines.into_iter().chain(["\tframe"; 100]).for_each(|line| words.hear(line));
        let text = words.after("it ended".into());
        assert!(text.starts_with("it ended. Its last output:\n  panic: nil map\n  \tframe\n"));
        assert_eq!(text.lines().count(), 1 + MOST_LINES);
    }
}
