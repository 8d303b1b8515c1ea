//! `plumb ci`: a workflow with a job for each stack of an estate.

mod github;
mod gitlab;
mod jobs;

use std::path::PathBuf;

use clap::{Args, Subcommand};

use self::jobs::Job;
use super::context::Context;
use super::estate::EstateArgs;
use super::output;
use crate::automation::Request;
use crate::model::{Error, ErrorKind, Operation, Result};
use crate::project::write_output;

#[derive(Args)]
pub(super) struct CiArgs {
    #[command(subcommand)]
    service: Service,
}

#[derive(Subcommand)]
enum Service {
    /// For GitHub Actions: keep it as .github/workflows/NAME.yml
    Github {
        /// The branch whose merges are deployed
        #[arg(long, default_value = "main")]
        branch: String,
        /// The label of the runners, which must have plumb and the projects' languages
        #[arg(long, value_name = "LABEL", default_value = "self-hosted")]
        runs_on: String,
        /// When to look for drift, in UTC
        #[arg(long, value_name = "CRON", default_value = "17 5 * * *")]
        schedule: String,
        #[command(flatten)]
        common: CommonArgs,
    },
    /// For GitLab CI/CD: keep it as .gitlab-ci.yml, or include it from there
    Gitlab {
        #[command(flatten)]
        common: CommonArgs,
    },
}

#[derive(Args)]
struct CommonArgs {
    /// Write it to this file instead of printing it
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Have the jobs count only answers that are signed with a key in this allowed_signers file
    #[arg(long, value_name = "FILE")]
    approvers: Option<PathBuf>,
    /// How many of those people must approve
    #[arg(long, value_name = "N", requires = "approvers", value_parser = clap::value_parser!(u16).range(1..))]
    approvals: Option<u16>,
    #[command(flatten)]
    estate: EstateArgs,
}

impl CiArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (Service::Github { common, .. } | Service::Gitlab { common }) = &self.service;
        let estate = context.estate(true).await?;
        let estate = common.estate.select(&estate, &Request::new(Operation::Update)).await?;
        let approval =
            jobs::Approval { approvers: common.approvers.as_deref(), needed: common.approvals };
        let jobs = jobs::of(&estate, &approval).await?;
        let text = match &self.service {
            Service::Github { branch, runs_on, schedule, .. } => github::workflow(
                estate.name(),
                &jobs,
                &github::Triggers { branch, runs_on, schedule },
            )?,
            Service::Gitlab { .. } => gitlab::pipeline(&jobs)?,
        };
        match &common.out {
            Some(path) => write_output(path, text.as_bytes(), 0o644)?,
            None => output::raw(text.as_bytes())?,
        }
        let mut unopened =
            estate.members().iter().filter_map(|it| Some((it.name(), it.stack.as_ref().err()?)));
        match unopened.next() {
            Some((name, error)) => Err(error.clone().during(format_args!("{name} has no job"))),
            None => Ok(()),
        }
    }
}

/// A YAML scalar. A JSON string is one, as long as it has no control characters.
fn scalar(text: &str) -> Result<String> {
    if text.chars().any(|c| {
        c.is_control()
            || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffd}'..='\u{ffff}')
    }) {
        return Err(Error::new(ErrorKind::Usage, format!("a workflow cannot hold {text:?}"))
            .with_hint("give it a name of plain characters"));
    }
    Ok(serde_json::Value::from(text).to_string())
}

/// The lines of a script, as the block of a YAML key.
fn block(lines: &[String], indent: usize) -> Result<String> {
    let mut text = String::from("|");
    for line in lines {
        scalar(line)?;
        text += &format!("\n{:indent$}{line}", "");
    }
    Ok(text)
}

fn needs(job: &Job) -> String {
    format!("[{}]", job.needs.join(", "))
}
