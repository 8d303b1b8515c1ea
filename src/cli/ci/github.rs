//! A workflow for GitHub Actions.

use super::jobs::Job;
use super::{block, needs, scalar};
use crate::model::{Error, ErrorKind, Result};

pub struct Triggers<'a> {
    pub branch: &'a str,
    pub runs_on: &'a str,
    pub schedule: &'a str,
}

pub fn workflow(stack: &str, jobs: &[Job], triggers: &Triggers) -> Result<String> {
    let name = literal(&format!("Deploy {stack}"))?;
    let branch = literal(triggers.branch)?;
    let schedule = literal(triggers.schedule)?;
    let mut text = format!(
        r#"# From `plumb ci github`. Write it again when a project or a stack reference comes or goes.
name: {name}
on:
  pull_request:
    branches: [{branch}]
  push:
    branches: [{branch}]
  schedule:
    - cron: {schedule}
permissions:
  contents: read
concurrency: ${{{{ github.workflow }}}}-${{{{ github.event_name }}}}-${{{{ github.ref }}}}
env:
  # Leave this variable unset if the projects name their own backends.
  PULUMI_BACKEND_URL: ${{{{ vars.PULUMI_BACKEND_URL }}}}
  PULUMI_CONFIG_PASSPHRASE: ${{{{ secrets.PULUMI_CONFIG_PASSPHRASE }}}}
jobs:
"#
    );
    for job in jobs {
        text += &self::job(job, triggers)?;
    }
    Ok(text)
}

/// Drift in one stack does not keep the next from being checked, and a fork's code is not run.
fn job(job: &Job, triggers: &Triggers) -> Result<String> {
    let ending = |lines: &[String], end: &str| {
        let mut lines = lines.to_vec();
        if let Some(last) = lines.last_mut() {
            *last += end;
        }
        block(&lines, 10)
    };
    let id = &job.id;
    let name = literal(&job.name)?;
    let needs =
        if job.needs.is_empty() { String::new() } else { format!("\n    needs: {}", needs(job)) };
    let runs_on = literal(triggers.runs_on)?;
    let preview = ending(&job.preview, r#" --format markdown >> "$GITHUB_STEP_SUMMARY""#)?;
    let update = ending(&job.update, r#" --requested-by "$GITHUB_ACTOR""#)?;
    let drift = block(&job.drift, 10)?;
    Ok(format!(
        r#"  {id}:
    name: {name}{needs}
    if: >-
      !cancelled() && (github.event_name == 'schedule' || !failure())
      && (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: {runs_on}
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - name: Preview
        if: github.event_name == 'pull_request'
        run: {preview}
      - name: Wait for approval, and apply
        if: github.event_name == 'push'
        run: {update}
      - name: Look for drift
        if: github.event_name == 'schedule'
        run: {drift}
"#
    ))
}

fn literal(text: &str) -> Result<String> {
    if text.contains("${{") {
        return Err(Error::new(
            ErrorKind::Usage,
            format!("GitHub would take {text:?} for an expression"),
        ));
    }
    scalar(text)
}
