//! The flags that `preview`, `up`, `refresh`, `destroy` and `import` share.

use std::path::PathBuf;

use clap::Args;

use super::approval::ApprovalArgs;
use super::estate::refuse_with_all;
use super::flow::Flow;
use crate::automation::{ConfigKey, NewValue, PolicyPack, Request};
use crate::cli::context::Context;
use crate::cli::estate::EstateArgs;
use crate::cli::parse::truthy;
use crate::cli::report::View;
use crate::model::{Error, ErrorKind, Operation, Result};

#[derive(Args, Default)]
pub(super) struct RunArgs {
    /// A message for the stack's history
    #[arg(short, long, allow_hyphen_values = true)]
    message: Option<String>,
    /// How many provider calls may run at once [default: four for each processor]
    #[arg(short, long, value_name = "N", env = "PULUMI_PARALLEL", hide_env = true)]
    parallel: Option<usize>,
    /// The address of a language runtime that serves an inline program.
    #[arg(long, hide = true)]
    client: Option<String>,
    #[arg(long, hide = true)]
    exec_kind: Option<String>,
    #[arg(long, hide = true)]
    exec_agent: Option<String>,
    /// Plugins are always installed on first use.
    #[arg(long, hide = true)]
    skip_plugin_pre_install: bool,
}

impl RunArgs {
    pub fn request(self, operation: Operation) -> Request {
        let mut request = Request::new(operation);
        request.message = self.message;
        // As in Pulumi, 0 lifts the limit.
        request.parallel = self.parallel.map(|limit| if limit == 0 { UNLIMITED } else { limit });
        request.client = self.client;
        request.metadata.insert("exec.kind".into(), self.exec_kind.unwrap_or("cli".into()));
        request.metadata.extend(self.exec_agent.map(|agent| ("exec.agent".into(), agent)));
        request
    }
}

const UNLIMITED: usize = i32::MAX as usize;

#[derive(Args, Default)]
pub(super) struct ConfigArgs {
    /// Save this value in the stack's config file first
    #[arg(short, long, value_name = "KEY=VALUE")]
    config: Vec<String>,
    /// Read those keys as paths into maps and lists
    #[arg(long)]
    config_path: bool,
}

impl ConfigArgs {
    pub async fn save(self, context: &Context, estate: &EstateArgs) -> Result<()> {
        if self.config.is_empty() {
            return Ok(());
        }
        refuse_with_all("--config", estate.is_set())?;
        let key = if self.config_path { ConfigKey::Path } else { ConfigKey::Name };
        let values = self.config.iter().map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            (key(name.to_owned()), NewValue::Text(value.to_owned()))
        });
        context.stack().await?.set_config(values.collect()).await
    }
}

#[derive(Args, Clone, Copy, Default)]
pub(super) struct Consent {
    /// Go ahead without the console or a question
    #[arg(short, long, env = "PULUMI_SKIP_CONFIRMATIONS", hide_env = true, value_parser = truthy)]
    pub yes: bool,
    /// Do not preview first
    #[arg(short = 'f', long)]
    pub skip_preview: bool,
    /// Show the preview and stop
    #[arg(long, conflicts_with = "skip_preview")]
    pub preview_only: bool,
}

/// Who says yes to a command that changes things.
#[derive(Args)]
pub(in crate::cli) struct ConsentArgs {
    #[command(flatten)]
    here: Consent,
    #[command(flatten)]
    elsewhere: ApprovalArgs,
}

impl ConsentArgs {
    /// Whether the operator at this terminal is to review a preview.
    pub fn is_asked_for(&self) -> bool {
        let Consent { yes, skip_preview, preview_only } = self.here;
        !(yes || skip_preview || preview_only || self.elsewhere.wait_for_approval)
    }

    /// No terminal never means yes.
    pub(super) fn check(&self, context: &Context) -> Result<()> {
        let is_settled =
            self.here.yes || self.here.preview_only || self.elsewhere.wait_for_approval;
        if is_settled || context.is_interactive() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Usage, "there is no terminal to approve this on").with_hint(
            "pass --yes to go ahead, --wait-for-approval to ask a reviewer, or --preview-only to only look",
        ))
    }

    pub(super) fn flow(self, mut request: Request, view: View) -> Result<Flow> {
        self.elsewhere.apply(&mut request)?;
        Ok(Flow::new(request, self.here, view))
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Choosing resources")]
pub(super) struct TargetArgs {
    /// Touch only this resource. In a URN, `*` stops at a colon, `**` does not, and `\*` is a plain star
    #[arg(short, long, value_name = "URN", conflicts_with = "exclude")]
    target: Vec<String>,
    /// Also touch what depends on the targets
    #[arg(long)]
    target_dependents: bool,
    /// Leave this resource as it is
    #[arg(short = 'x', long, value_name = "URN")]
    exclude: Vec<String>,
    /// Also leave what depends on the excluded resources
    #[arg(long)]
    exclude_dependents: bool,
    /// Run the program for a refresh or destroy, for current provider settings and delete hooks
    #[arg(long, env = "PULUMI_RUN_PROGRAM", hide_env = true, value_parser = truthy)]
    run_program: bool,
}

impl TargetArgs {
    pub fn apply(self, request: &mut Request) {
        let options = &mut request.options;
        (options.targets, options.target_dependents) = (self.target, self.target_dependents);
        (options.excludes, options.exclude_dependents) = (self.exclude, self.exclude_dependents);
        options.run_program = self.run_program;
    }
}

/// For the operations that can delete.
#[derive(Args, Default)]
#[command(next_help_heading = None)]
pub(super) struct ChangeArgs {
    /// Read the cloud first, and start from what is there
    #[arg(short, long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    refresh: Option<bool>,
    /// Carry on with what does not depend on a failed step
    #[arg(long, env = "PULUMI_CONTINUE_ON_ERROR", hide_env = true, value_parser = truthy)]
    continue_on_error: bool,
    /// Allow protected resources to be deleted and replaced
    #[arg(long)]
    ignore_protect: bool,
    /// Let the refresh forget most of the stack
    #[arg(long)]
    expect_gone: bool,
    /// Destroy the stack, or remove an output, although another stack reads it
    #[arg(long)]
    force: bool,
    /// Drop this old record and keep its object, which another record with its ID has too
    #[arg(long, value_name = "URN")]
    assume_same: Vec<String>,
    /// Delete this old record's object, although another record has its ID
    #[arg(long, value_name = "URN")]
    assume_distinct: Vec<String>,
}

impl ChangeArgs {
    pub fn apply(self, request: &mut Request) {
        request.options.refresh = self.refresh == Some(true);
        request.never_refresh = self.refresh == Some(false);
        request.options.continue_on_error = self.continue_on_error;
        request.options.ignore_protect = self.ignore_protect;
        request.options.expect_gone = self.expect_gone;
        request.options.force = self.force;
        request.options.assume_same = self.assume_same;
        request.options.assume_distinct = self.assume_distinct;
    }
}

/// What `preview` and `up` share.
#[derive(Args, Default)]
pub(super) struct UpdateArgs {
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    change: ChangeArgs,
    /// Check resources against the policy pack in this folder
    #[arg(long, value_name = "DIR", value_delimiter = ',')]
    policy_pack: Vec<PathBuf>,
    /// Settings for the policy pack in the same position
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    policy_pack_config: Vec<String>,
    #[command(flatten)]
    targets: TargetArgs,
    /// Replace this resource although nothing asks for it
    #[arg(long, value_name = "URN", help_heading = "Choosing resources")]
    replace: Vec<String>,
    /// Short for --target URN --replace URN
    #[arg(long, value_name = "URN", conflicts_with = "exclude")]
    #[arg(help_heading = "Choosing resources")]
    target_replace: Vec<String>,
    /// Import the object with this ID, in the place of the resource's create
    #[arg(long, num_args = 2, value_names = ["URN", "ID"], help_heading = "Choosing resources")]
    adopt: Vec<String>,
    /// Wait for a debugger on the program, on `plugins`, on `plugin=NAME` or on `all`
    #[arg(long, value_name = "WHAT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "program")]
    attach_debugger: Vec<String>,
}

impl UpdateArgs {
    pub fn request(self) -> Result<Request> {
        let mut request = self.run.request(Operation::Update);
        self.change.apply(&mut request);
        self.targets.apply(&mut request);
        request.options.targets.extend_from_slice(&self.target_replace);
        request.options.replace = [self.replace, self.target_replace].concat();
        for [urn, id] in self.adopt.as_chunks().0 {
            request.options.adopt.push((urn.parse()?, id.clone()));
        }

        request.debugging = self.attach_debugger.join(",").parse()?;

        if ![0, self.policy_pack.len()].contains(&self.policy_pack_config.len()) {
            let message = "each --policy-pack needs a --policy-pack-config, or else none does";
            return Err(Error::new(ErrorKind::Usage, message)
                .with_hint("pass --policy-pack-config '' for a pack without settings"));
        }
        let mut configs = self.policy_pack_config.into_iter();
        for directory in self.policy_pack {
            let config = configs.next().filter(|path| !path.is_empty()).map(PathBuf::from);
            request.policy_packs.push(PolicyPack { directory, config });
        }
        Ok(request)
    }
}
