//! The text that declares a resource, who wrote it, and how it has changed since it was deployed.

mod position;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

pub use self::position::Position;
use super::{Stack, Update, git};
use crate::diff::conceal;
use crate::input::{self, Limit};
use crate::model::{Error, MASK, Result, Scrubber, Step};

const MOST_LINES: usize = 60;
const MOST_DIFF_LINES: usize = 2000;

/// Known secrets are masked in all of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    pub position: Position,
    /// The declaration, from that line on.
    pub lines: Vec<String>,
    /// Set if the program no longer declares it, and the lines are those of this commit.
    pub commit: Option<String>,
    /// One for each line, or why there are none.
    pub authors: Result<Vec<LineAuthor>>,
    pub changes: Result<SourceChanges>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LineAuthor {
    /// `None` for a line that is not committed.
    pub commit: Option<String>,
    pub name: String,
    pub time: Timestamp,
    pub subject: String,
}

/// Of the whole file, since the last update that succeeded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceChanges {
    pub deployed: Update,
    /// The lines of a unified diff, from its first hunk on.
    pub diff: Vec<String>,
}

pub(super) async fn source_of(stack: &Stack, step: &Step, scrubber: &Scrubber) -> Result<Source> {
    let record = step.record().ok_or_else(|| Error::other("the step has no resource"))?;
    let position = Position::of(record)?;
    let project = stack.project()?.root();
    let file = position.file.as_path();
    let deployed = deployed_commit(stack, project).await;
    let mut commit = None;
    let text = if step.new.is_some() {
        input::read_text(&project.join(file), Limit::WRITTEN)?
    } else {
        let gone = format!(
            "{position} declared {} when it was deployed, and cannot be shown",
            record.urn.name()
        );
        let (_, deployed) = deployed.as_ref().map_err(|why| why.clone().during(&gone))?;
        commit = Some(deployed.clone());
        let object = format!("{deployed}:./{}", file.display());
        git::text(project, &["show", &object]).await.map_err(|why| why.during(gone))?
    };
    let masked = |line: &str| masked_line(line, scrubber).into_owned();
    let lines: Vec<_> = declaration(&text, position.line).into_iter().map(masked).collect();
    if lines.is_empty() {
        return Err(Error::other(format!("{} has no line {}", file.display(), position.line)));
    }

    let mut authors = authors(project, &position, lines.len(), commit.as_deref()).await;
    for author in authors.iter_mut().flatten() {
        author.subject = masked(&author.subject);
    }
    let changes = async {
        let (deployed, commit) = deployed?;
        let flags =
            ["diff", "--no-color", "--no-ext-diff", "--no-textconv", &commit, "--"].map(OsStr::new);
        let diff = git::text(project, &[&flags[..], &[file.as_os_str()]].concat()).await?;
        let hunks = diff.lines().skip_while(|line| !line.starts_with("@@"));
        Ok(SourceChanges { deployed, diff: hunks.take(MOST_DIFF_LINES).map(masked).collect() })
    };
    let changes = changes.await;
    Ok(Source { position, lines, commit, authors, changes })
}

async fn deployed_commit(stack: &Stack, project: &Path) -> Result<(Update, String)> {
    git::top(project).await?;
    let update = stack.store().history().last_deployed().await?;
    let update =
        update.ok_or_else(|| Error::other("no recent update of the stack has succeeded"))?;
    let commit = update.commit().map(str::to_owned);
    let commit = commit.ok_or_else(|| {
        Error::other(format!("version {} has no commit on record", update.version))
    })?;
    git::require_commit(project, &commit).await?;
    Ok((update, commit))
}

/// The line, and those after it that are indented further or close its brackets.
fn declaration(text: &str, line: usize) -> Vec<&str> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines().skip(line - 1).take(MOST_LINES);
    let Some(first) = lines.next() else { return Vec::new() };
    let belongs = |line: &&str| {
        let closes =
            indent(line) == indent(first) && line.trim_start().starts_with([')', '}', ']']);
        line.trim().is_empty() || indent(line) > indent(first) || closes
    };
    let mut found: Vec<_> = [first].into_iter().chain(lines.take_while(belongs)).collect();
    while found.pop_if(|last| last.trim().is_empty()).is_some() {}
    found
}

async fn authors(
    project: &Path,
    at: &Position,
    count: usize,
    commit: Option<&str>,
) -> Result<Vec<LineAuthor>> {
    git::top(project).await?;
    let lines = format!("-L{},+{count}", at.line);
    let mut arguments =
        ["blame", "--line-porcelain", "--no-textconv", &lines].map(OsStr::new).to_vec();
    arguments.extend(commit.map(OsStr::new));
    arguments.extend([OsStr::new("--"), at.file.as_os_str()]);
    let mut authors = Vec::new();
    let mut author = None;
    for line in git::text(project, &arguments).await?.lines() {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match (&mut author, word) {
            _ if line.starts_with('\t') => authors.extend(author.take()),
            (None, hash) => {
                let commit = hash.contains(|digit| digit != '0').then(|| hash.to_owned());
                author = Some(LineAuthor { commit, ..LineAuthor::default() });
            }
            (Some(author), "author") => author.name = rest.to_owned(),
            (Some(author), "summary") => author.subject = rest.to_owned(),
            (Some(author), "author-time") => {
                author.time = Timestamp::from_second(rest.parse().unwrap_or(0)).unwrap_or_default();
            }
            _ => {}
        }
    }
    Ok(authors)
}

/// A secret that is written into a program may be too short to be known by its text.
pub(super) fn masked_line<'l>(line: &'l str, scrubber: &Scrubber) -> Cow<'l, str> {
    static WRITTEN_SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?i:fn::secret)["']?\s*:\s*([^\s$"'{|>]|["'][^$])|\b(?:secret|ToSecret|ofSecret)\(\s*(["'`])"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let value = WRITTEN_SECRET.captures(line).and_then(|found| found.get(1).or(found.get(2)));
    match value {
        Some(value) => format!("{}{MASK}", conceal(&line[..value.start()], scrubber)).into(),
        None => conceal(line, scrubber),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_ends_with_its_brackets_or_its_indentation() {
        let python = "a = 1\nb = Queue(\n    'b',\n\n    size=1,\n)\n\nc = 2\n";
        assert_eq!(declaration(python, 2), ["b = Queue(", "    'b',", "", "    size=1,", ")"]);
        assert_eq!(
            declaration("resources:\n  a:\n    type: x\n  b:\n", 2),
            ["  a:", "    type: x"]
        );
        assert!(declaration(python, 99).is_empty());
    }

    #[test]
    fn a_secret_that_is_written_out_is_masked_however_short() {
        let masked = |line| masked_line(line, &Scrubber::default());
        assert_eq!(masked("  pin: { fn::secret: 1234 }"), "  pin: { fn::secret: [secret]");
        assert_eq!(masked("pin=pulumi.Output.secret('12'),"), "pin=pulumi.Output.secret([secret]");
        for plain in ["fn::secret: ${pin}", "config.require_secret('pin')", "aws.Secret(\"pin\")"] {
            assert_eq!(masked(plain), plain);
        }
    }
}
