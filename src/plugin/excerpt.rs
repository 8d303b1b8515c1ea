//! What to quote of the output of a process that has failed. Lines come here masked.

use std::collections::VecDeque;

const LONGEST_LINE: usize = 16 << 10;
const GAP: &str = "[lines left out]";

/// The first and the last lines of some output.
pub(crate) struct Excerpt {
    first: Vec<String>,
    most_first: usize,
    last: VecDeque<String>,
    most_last: usize,
    has_gap: bool,
}

impl Excerpt {
    pub fn new(most_first: usize, most_last: usize) -> Self {
        Self { first: Vec::new(), most_first, last: VecDeque::new(), most_last, has_gap: false }
    }

    /// With room for what a compiler has to say.
    pub fn for_tool() -> Self {
        Self::new(500, 500)
    }

    pub fn push(&mut self, line: &str) {
        if self.first.len() < self.most_first {
            self.first.push(shortened(line));
            return;
        }
        self.last.push_back(shortened(line));
        if self.last.len() > self.most_last {
            self.last.pop_front();
            self.has_gap = true;
        }
    }

    /// With a mark where lines between the first and the last are missing.
    pub fn lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.first.iter().map(String::as_str).collect();
        if self.has_gap && !self.first.is_empty() && !self.last.is_empty() {
            lines.push(GAP);
        }
        lines.extend(self.last.iter().map(String::as_str));
        lines
    }
}

fn shortened(line: &str) -> String {
    if line.len() <= LONGEST_LINE {
        return line.to_owned();
    }
    let start = &line[..line.floor_char_boundary(LONGEST_LINE / 2)];
    let end = &line[line.ceil_char_boundary(line.len() - LONGEST_LINE / 2)..];
    format!("{start}[text left out]{end}")
}

/// The last lines of output, or the first of a Go panic, whose cause stands above a long trace.
pub(super) struct LastOutput {
    excerpt: Excerpt,
    panicked: bool,
}

impl LastOutput {
    const MOST_LINES: usize = 40;

    pub fn new() -> Self {
        Self { excerpt: Excerpt::new(0, Self::MOST_LINES), panicked: false }
    }

    pub fn push(&mut self, line: &str) {
        if is_log(line) || line.trim().is_empty() {
            return;
        }
        if !self.panicked && (line.starts_with("panic: ") || line.starts_with("fatal error: ")) {
            self.excerpt = Excerpt::new(Self::MOST_LINES, 0);
            self.panicked = true;
        }
        self.excerpt.push(line);
    }

    /// `text`, followed by the lines if there are any.
    pub fn after(&self, text: String) -> String {
        let lines = self.excerpt.lines();
        if lines.is_empty() {
            return text;
        }
        format!("{text}. Its last output:\n  {}", lines.join("\n  "))
    }
}

/// Providers' logs quote requests and responses, and with them secrets that plumb has not met yet.
fn is_log(line: &str) -> bool {
    const LEVELS: [&str; 3] = ["[TRACE]", "[DEBUG]", "[INFO]"];
    line.starts_with("{\"@") || line.contains('[') && LEVELS.iter().any(|it| line.contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_quoted_from_its_first_line_and_logs_never_are() {
        let mut output = LastOutput::new();
        let lines = ["earlier", "panic: nil map", r#"{"@level":"debug","body":"hunter2"}"#];
        for line in lines.into_iter().chain(["\tframe"; 100]) {
            output.push(line);
        }
        let text = output.after("it ended".into());
        assert!(text.starts_with("it ended. Its last output:\n  panic: nil map\n  \tframe\n"));
        assert_eq!(text.lines().count(), 1 + LastOutput::MOST_LINES);
    }

    #[test]
    fn a_long_line_keeps_both_its_ends() {
        let line = shortened(&format!("a{}z", "€".repeat(LONGEST_LINE)));
        assert!(line.starts_with("a€") && line.ends_with("€z") && line.len() < LONGEST_LINE + 20);
    }
}
