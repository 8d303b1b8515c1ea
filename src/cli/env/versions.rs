//! `plumb env diff` and `env version`

use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde_json::json;

use crate::automation::{Access, EnvironmentRevision, Workspace};
use crate::cli::context::{Context, JsonFlag};
use crate::cli::report::Listing;
use crate::cli::{output, times};
use crate::diff::{Diff, Masking, Reveal};
use crate::model::{Error, ErrorKind, PropertyMap, PropertyPath, Result};

#[derive(Args)]
pub(in crate::cli) struct DiffArgs {
    /// ENVIRONMENT[@VERSION]
    from: String,
    /// Another environment, or @VERSION of the same [default: its latest]
    to: Option<String>,
    /// Only the values at this place
    #[arg(long)]
    path: Option<PropertyPath>,
    /// Show secrets in plain text
    #[arg(long)]
    show_secrets: bool,
}

impl DiffArgs {
    /// Secrets are opened in any case, or one that changed could not be told.
    pub(super) async fn run(self, context: &Context, workspace: &Workspace) -> Result<()> {
        let to = beside(&self.from, self.to.as_deref().unwrap_or("@latest"));
        let mut sides = [PropertyMap::new(), PropertyMap::new()];
        for (side, name) in sides.iter_mut().zip([&self.from, &to]) {
            let access = Access { decrypt: true, open: false };
            let values = workspace.environment(name).evaluate(access).await?;
            *side = values.properties(&self.path.clone().unwrap_or_default());
        }
        let reveal = if self.show_secrets { Reveal::Everything } else { Reveal::Nothing };
        let masking = Masking { reveal, ..Masking::default() };
        sides.iter().flat_map(PropertyMap::values).for_each(|value| masking.scrubber.learn(value));
        let diff = Diff::of_maps(&sides[0], &sides[1], &masking);
        if diff.is_empty() {
            output::note("Their values are the same.");
            return Ok(());
        }
        let mut listing = Listing::new(context.styling());
        listing.masking = masking;
        output::raw(listing.rows(&diff, "").as_bytes())
    }
}

/// `other` may be only `@VERSION`, of the environment that `name` has.
fn beside(name: &str, other: &str) -> String {
    if !other.starts_with('@') {
        return other.to_owned();
    }
    format!("{}{other}", name.split('@').next().unwrap_or(name))
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(in crate::cli) struct VersionArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// ENVIRONMENT[@VERSION]
    #[arg(required = true)]
    environment: Option<String>,
    /// Times are given as their age, and in JSON in UTC.
    #[arg(long, hide = true, global = true)]
    utc: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the versions, newest first
    History {
        environment: String,
        #[command(flatten)]
        json: JsonFlag,
    },
    /// Make the text of ENVIRONMENT@VERSION the latest
    Rollback { environment: String },
    /// Drop the text of ENVIRONMENT@VERSION for good
    Retract {
        environment: String,
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// Give the name in ENVIRONMENT@TAG to a version
    Tag(TagArgs),
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct TagArgs {
    #[command(subcommand)]
    command: Option<TagCommand>,
    /// ENVIRONMENT@TAG
    #[arg(required = true)]
    tagged: Option<String>,
    /// @VERSION [default: the latest]
    #[arg(id = "revision", value_name = "VERSION")]
    version: Option<String>,
}

#[derive(Subcommand)]
enum TagCommand {
    /// List the versions that have tags
    #[command(alias = "list")]
    Ls {
        environment: String,
        #[command(flatten)]
        json: JsonFlag,
    },
    /// Remove the tag in ENVIRONMENT@TAG
    #[command(aliases = ["remove", "delete"])]
    Rm { tagged: String },
}

impl VersionArgs {
    pub(super) async fn run(self, workspace: &Workspace) -> Result<()> {
        let environment = |name: &str| workspace.environment(name);
        match self.command {
            None => {
                let revision =
                    environment(&self.environment.unwrap_or_default()).revision().await?;
                list(vec![revision], JsonFlag::default())
            }
            Some(Command::History { environment: name, json }) => {
                list(environment(&name).revisions().await?, json)
            }
            Some(Command::Rollback { environment: name }) => {
                version_in(&name)?;
                environment(&name).roll_back().await
            }
            Some(Command::Retract { environment: name, reason }) => {
                version_in(&name)?;
                environment(&name).retract(&reason).await
            }
            Some(Command::Tag(TagArgs { command: None, tagged, version })) => {
                let tagged = tagged.unwrap_or_default();
                let version = version.unwrap_or("latest".into());
                let version = format!("@{}", version.trim_start_matches('@'));
                environment(&beside(&tagged, &version)).tag(version_in(&tagged)?).await
            }
            Some(Command::Tag(TagArgs { command: Some(command), .. })) => match command {
                TagCommand::Rm { tagged } => environment(&tagged).untag(version_in(&tagged)?).await,
                TagCommand::Ls { environment: name, json } => {
                    let mut revisions = environment(&name).revisions().await?;
                    revisions.retain(|revision| !revision.tags.is_empty());
                    list(revisions, json)
                }
            },
        }
    }
}

fn version_in(name: &str) -> Result<&str> {
    name.split_once('@').map(|(_, version)| version).ok_or_else(|| {
        Error::new(ErrorKind::Usage, format!("{name} names no version"))
            .with_hint("follow it with @ and a number or a tag")
    })
}

fn list(mut revisions: Vec<EnvironmentRevision>, json: JsonFlag) -> Result<()> {
    revisions.reverse();
    if json.is_set() {
        let entry = |it: &EnvironmentRevision| {
            json!({
                "number": it.number,
                "created": it.created.map(times::for_json),
                "creatorLogin": it.author,
                "tags": it.tags,
                "retracted": it.yaml.is_none().then(|| json!({"reason": it.reason})),
            })
        };
        return output::json(&Vec::from_iter(revisions.iter().map(entry)));
    }
    let row = |it: EnvironmentRevision| {
        let age = it.created.map(|time| times::ago(time, Timestamp::now())).unwrap_or_default();
        let note = match it.yaml {
            Some(_) => it.tags.join(", "),
            None => format!("retracted {}", it.reason.unwrap_or_default()),
        };
        [it.number.to_string(), age, it.author.unwrap_or_default(), note]
    };
    output::table(
        ["VERSION", "WHEN", "WHO", "TAGS"],
        &Vec::from_iter(revisions.into_iter().map(row)),
    )
}
