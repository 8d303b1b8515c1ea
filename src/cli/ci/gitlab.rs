//! A pipeline for GitLab CI/CD.

use super::jobs::Job;
use super::{block, needs};
use crate::model::{Error, Result};

/// GitLab's own limit, unless an administrator has raised it.
const MOST_NEEDS: usize = 50;

pub fn pipeline(jobs: &[Job]) -> Result<String> {
    let mut text = String::from(
        r#"# From `plumb ci gitlab`. Write it again when a project or a stack reference comes or goes.
# The runners need plumb and the projects' languages. The project's variables give the backend and
# the key, and a pipeline schedule looks for drift.
.plumb:
  timeout: 4h
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    # Drift in one stack does not keep the next from being checked.
    - if: $CI_PIPELINE_SOURCE == "schedule"
      needs: []
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
"#,
    );
    for job in jobs {
        if job.needs.len() > MOST_NEEDS {
            let message = format!(
                "{} reads {} stacks, and a job can need {MOST_NEEDS}",
                job.name,
                job.needs.len()
            );
            return Err(Error::other(message)
                .with_hint("write a pipeline for some of them, with --path or --tag"));
        }
        text += &format!(
            "\n{}:\n  extends: .plumb\n  needs: {}\n  script:\n    - {}\n",
            job.id,
            needs(job),
            block(&script(job), 6)?
        );
    }
    Ok(text)
}

fn script(job: &Job) -> Vec<String> {
    let tasks = [
        ("merge_request_event", &job.preview, " --diff"),
        ("schedule", &job.drift, ""),
        ("*", &job.update, r#" --requested-by "$GITLAB_USER_LOGIN""#),
    ];
    let mut lines = vec![r#"case "$CI_PIPELINE_SOURCE" in"#.to_owned()];
    for (source, commands, end) in tasks {
        lines.push(format!("{source})"));
        lines.extend(commands.iter().map(|command| format!("  {command}")));
        if let Some(last) = lines.last_mut() {
            *last += &format!("{end} ;;");
        }
    }
    lines.push("esac".into());
    lines
}
