//! One file before and after a patch.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use crate::automation::source::masked_line;
use crate::input::{self, Limit};
use crate::model::{Error, Result, Scrubber};
use crate::project::{SHARED, write_atomically};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const CONTEXT: usize = 3;

/// A file as it is on disk.
#[derive(Clone)]
pub struct Original {
    path: PathBuf,
    /// From the project's folder.
    pub name: String,
    /// `None` if there is no such file yet.
    content: Option<String>,
}

#[derive(Clone)]
pub struct PatchedFile {
    pub original: Original,
    content: String,
    pub hunks: String,
    /// Whether secrets are so near that the diff has no lines around its changes.
    pub lacks_context: bool,
}

impl Original {
    pub fn read(path: &Path, project: &Path) -> Result<Self> {
        let name = path.strip_prefix(project).unwrap_or(path).to_string_lossy().into_owned();
        if name.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
            return Err(Error::other("a diff cannot name its file"));
        }
        let mut content = None;
        if path.exists() {
            let text = String::from_utf8(input::read(path, Limit::WRITTEN)?);
            content = Some(text.map_err(|_| Error::other(format!("{name} is not in UTF-8")))?);
        }
        Ok(Self { path: path.to_owned(), name, content })
    }

    pub fn text(&self) -> &str {
        self.content.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK)
    }

    /// Fails if a line that changes has a secret.
    pub fn changed_to(&self, text: &str, scrubber: &Scrubber) -> Result<PatchedFile> {
        let before = self.content.as_deref().unwrap_or_default();
        let mark = if before.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let content = format!("{mark}{text}");
        let [old, new] =
            [before, &content].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let changes = capture_diff_slices(Algorithm::Myers, &old, &new);
        for context in (0..=CONTEXT).rev() {
            let hunks = hunks(&old, &new, changes.clone(), context);
            if hunks.lines().all(|line| masked_line(line, scrubber) == line) {
                return Ok(PatchedFile {
                    original: self.clone(),
                    content,
                    hunks,
                    lacks_context: context == 0,
                });
            }
        }
        Err(Error::other("a secret is on the same line"))
    }

    pub fn heading(&self) -> String {
        let name =
            if self.name.contains(' ') { format!("{}\t", self.name) } else { self.name.clone() };
        let old = if self.content.is_some() { format!("a/{name}") } else { "/dev/null".to_owned() };
        format!("--- {old}\n+++ b/{name}\n")
    }
}

impl PatchedFile {
    pub fn check_unchanged(&self) -> Result<()> {
        let Original { path, name, content } = &self.original;
        if Original::read(path, path.parent().unwrap_or(path))?.content == *content {
            return Ok(());
        }
        Err(Error::other(format!("{name} has changed since the patch was made"))
            .with_hint("look for drift again"))
    }

    pub fn write(&self) -> Result<()> {
        write_atomically(&self.original.path, self.content.as_bytes(), SHARED)
    }
}

fn hunks(old: &[&str], new: &[&str], changes: Vec<DiffOp>, context: usize) -> String {
    let mut text = String::new();
    for hunk in group_diff_ops(changes, context) {
        let [Some(first), Some(last)] = [hunk.first(), hunk.last()] else { continue };
        let span = |start: usize, end: usize| match end - start {
            0 => format!("{start},0"),
            length => format!("{},{length}", start + 1),
        };
        let from = span(first.old_range().start, last.old_range().end);
        let to = span(first.new_range().start, last.new_range().end);
        writeln!(text, "@@ -{from} +{to} @@").ok();
        for change in &hunk {
            let (gone, added) = (&old[change.old_range()], &new[change.new_range()]);
            let sides = match change.tag() {
                DiffTag::Equal => [(' ', gone), (' ', &[][..])],
                _ => [('-', gone), ('+', added)],
            };
            for (sign, lines) in sides {
                for line in lines {
                    let ending =
                        if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                    write!(text, "{sign}{line}{ending}").ok();
                }
            }
        }
    }
    text
}
