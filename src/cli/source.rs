//! `plumb source`.

use clap::Args;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::context::{Context, JsonFlag};
use super::deploy::quiet_preview;
use super::{output, times};
use crate::automation::{LineAuthor, Source, git};
use crate::blocking;
use crate::model::{Context as _, Error, Plan, Result, Urn};

#[derive(Args)]
pub(super) struct SourceArgs {
    /// A URN, or a name that only one resource has
    resource: String,
    /// Open it in $VISUAL or $EDITOR, at that line
    #[arg(long, conflicts_with = "json")]
    edit: bool,
    #[command(flatten)]
    json: JsonFlag,
}

impl SourceArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let preview = quiet_preview(&stack).await?;
        let urn = named(&preview.plan, &self.resource)?;
        let source = stack.source(&preview, urn).await?;
        if self.edit {
            let mut editor = stack.editor(&source.position)?;
            let status =
                blocking::run(move || editor.status()).await.context("cannot start the editor")?;
            return if status.success() {
                Ok(())
            } else {
                Err(Error::other(format!("the editor ended with {status}")))
            };
        }
        if self.json.is_set() { output::json(&as_json(urn, &source)) } else { print(&source) }
    }
}

fn named<'p>(plan: &'p Plan, name: &str) -> Result<&'p Urn> {
    let urns = plan.steps().map(|step| step.urn());
    let mut found: Vec<_> = urns.filter(|urn| urn.as_str() == name || urn.name() == name).collect();
    found.sort();
    found.dedup();
    match found[..] {
        [urn] => Ok(urn),
        [] => Err(Error::other(format!("neither the program nor the state has a resource {name}"))),
        _ => {
            let list: String = found.iter().map(|urn| format!("\n  {urn}")).collect();
            Err(Error::other(format!("several resources are named {name}:{list}"))
                .with_hint("give the URN"))
        }
    }
}

fn print(source: &Source) -> Result<()> {
    match &source.commit {
        Some(commit) => output::line(format_args!(
            "{} in {}. The program no longer declares it.\n",
            source.position,
            git::short(commit)
        ))?,
        None => output::line(format_args!("{}\n", source.position))?,
    }
    let authors: Vec<_> = source.authors.iter().flatten().map(author).collect();
    let width = authors.iter().map(|it| it.chars().count()).max().unwrap_or_default();
    for (place, line) in source.lines.iter().enumerate() {
        let author = authors.get(place).map_or("", String::as_str);
        let number = source.position.line + place;
        output::line(format!("{author:width$} {number:4}  {line}").trim_end())?;
    }
    if let Err(why) = &source.authors {
        output::note(format_args!("\nThere is no blame: {}", why.message_and_hint()));
    }
    match &source.changes {
        Ok(changes) => {
            let deployed = changes.deployed.version_and_commit();
            if changes.diff.is_empty() {
                return output::line(format_args!("\nThe file is as it was in {deployed}."));
            }
            output::line(format_args!("\nSince {deployed}:\n{}", changes.diff.join("\n")))
        }
        Err(why) => {
            output::note(format_args!("There is no diff: {}", why.message_and_hint()));
            Ok(())
        }
    }
}

fn author(author: &LineAuthor) -> String {
    let Some(commit) = &author.commit else { return "not committed".to_owned() };
    format!("{} {}, {}", git::short(commit), author.name, times::ago(author.time, Timestamp::now()))
}

fn as_json(urn: &Urn, source: &Source) -> Json {
    let line = |(place, text): (usize, &String)| {
        let author = source.authors.as_ref().ok().and_then(|authors| authors.get(place));
        let author = author.filter(|author| author.commit.is_some());
        json!({
            "text": text,
            "commit": author.map(|it| &it.commit),
            "who": author.map(|it| &it.name),
            "when": author.map(|it| times::for_json(it.time)),
        })
    };
    let changes = source.changes.as_ref();
    let lacks = [source.authors.as_ref().err(), changes.err()].into_iter().flatten();
    let mut lacks: Vec<_> = lacks.map(Error::message).collect();
    lacks.dedup();
    json!({
        "urn": urn,
        "file": source.position.file.to_string_lossy(),
        "line": source.position.line,
        "commit": source.commit,
        "lines": source.lines.iter().enumerate().map(line).collect::<Vec<_>>(),
        "deployedVersion": changes.ok().map(|it| it.deployed.version),
        "diff": changes.ok().map(|it| it.diff.join("\n")),
        "lacks": lacks,
    })
}
