//! What every command is given: the global flags, and ways to open a stack and to ask the user.

use std::env;
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::confirmation::Confirmation;
use super::prompt;
use super::style::Styling;
use super::{advice, output};
use crate::automation::{Estate, Stack, Workspace, WorkspaceOptions};
use crate::model::{Context as _, Error, ErrorKind, Result, Timeouts, is_truthy, printable};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct GlobalArgs {
    /// The stack to use instead of the selected one
    #[arg(short, long, global = true, env = "PULUMI_STACK", hide_env = true)]
    pub stack: Option<String>,
    /// Run as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// The stack's config file, instead of Pulumi.<stack>.yaml
    #[arg(long, global = true, value_name = "FILE")]
    pub config_file: Option<PathBuf>,
    /// Refuse to change the state or the cloud
    #[arg(long, global = true)]
    pub read_only: bool,
    /// Never ask a question or open the console
    #[arg(long, global = true)]
    pub non_interactive: bool,
    /// Wait this long for someone else's lock, such as 90s or 5m
    #[arg(long, global = true, value_name = "TIME", value_parser = Timeouts::duration)]
    pub lock_timeout: Option<Duration>,
    /// When to colour plain output: auto, always or never
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    #[arg(value_parser = color)]
    pub color: Color,
    /// Write more to the log file
    #[arg(short, long, global = true, value_name = "LEVEL", num_args = 0..=1)]
    #[arg(default_missing_value = "1")]
    pub verbose: Option<u8>,
    #[arg(long, global = true, hide = true)]
    pub logtostderr: bool,
    #[arg(short = 'Q', long, global = true, hide = true)]
    pub fully_qualify_stack_names: bool,
    /// These change nothing that plumb does.
    #[arg(short = 'e', long, global = true, hide = true, alias = "emoji")]
    logflow: bool,
}

impl GlobalArgs {
    /// Whether someone is there to answer a question. Some CI systems have a terminal, and nobody.
    fn is_interactive(&self) -> bool {
        let in_ci = env::var("CI").is_ok_and(|value| is_truthy(&value));
        !self.non_interactive && !in_ci && stdin().is_terminal() && stderr().is_terminal()
    }

    /// Whether the console can be shown.
    pub fn has_screen(&self) -> bool {
        self.is_interactive() && is_capable_terminal()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Color {
    Auto,
    Always,
    Never,
}

/// The error is in Pulumi's words, which scripts look for.
fn color(text: &str) -> Result<Color, String> {
    match text {
        "auto" => Ok(Color::Auto),
        "always" => Ok(Color::Always),
        "never" | "raw" => Ok(Color::Never),
        _ => Err(format!(
            "unsupported color option: '{}'.  Supported values are: auto, always, never, raw",
            printable(text)
        )),
    }
}

pub(super) struct Context {
    pub args: GlobalArgs,
}

impl Context {
    /// Changes into the folder that `--cwd` names, so relative paths need no further care.
    pub fn new(mut args: GlobalArgs) -> Result<Self> {
        if let Some(directory) = &args.cwd {
            env::set_current_dir(directory)
                .with_context(|| format!("cannot change to {}", directory.display()))?;
            advice::name_folder(directory);
        }
        args.stack.take_if(|name| name.is_empty());
        if let Some(name) = &args.stack {
            advice::name_stack(name);
        }
        advice::name_config_file(args.config_file.as_deref());
        Ok(Self { args })
    }

    pub fn is_interactive(&self) -> bool {
        self.args.is_interactive()
    }

    /// For a command that writes files without opening a workspace, which would refuse by itself.
    pub fn check_writable(&self) -> Result<()> {
        self.workspace_options().check_writable()
    }

    pub fn has_screen(&self) -> bool {
        self.args.has_screen()
    }

    pub fn styling(&self) -> Styling {
        let is_unwanted = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let enabled = match self.args.color {
            Color::Auto => is_capable_terminal() && !is_unwanted,
            Color::Always => true,
            Color::Never => false,
        };
        Styling { enabled }
    }

    /// Asks for a passphrase when one is needed, if there is someone to ask.
    pub async fn workspace(&self) -> Result<Workspace> {
        let workspace = self.silent_workspace().await?;
        if self.is_interactive() {
            workspace.ask_with(prompt::passphrase);
        }
        Ok(workspace)
    }

    pub async fn silent_workspace(&self) -> Result<Workspace> {
        Workspace::open(".", self.workspace_options()).await
    }

    pub fn workspace_options(&self) -> WorkspaceOptions {
        WorkspaceOptions {
            config_file: self.args.config_file.clone(),
            read_only: self.args.read_only,
            lock_timeout: self.args.lock_timeout.unwrap_or_default(),
            ..WorkspaceOptions::default()
        }
    }

    /// The stack that `--stack` names, or the selected one.
    pub async fn stack(&self) -> Result<Stack> {
        self.workspace().await?.stack(self.args.stack.as_deref()).await
    }

    /// The stacks that `--stack` names, in this folder and below it.
    pub async fn estate(&self, may_ask: bool) -> Result<Estate> {
        let Some(name) = &self.args.stack else {
            return Err(Error::new(ErrorKind::Usage, "which stacks are meant?")
                .with_hint("pass the name that they share with --stack, such as --stack dev"));
        };
        self.estate_named(name, may_ask).await
    }

    /// With `may_ask`, it asks for a passphrase when one is needed, if there is someone to ask.
    pub async fn estate_named(&self, name: &str, may_ask: bool) -> Result<Estate> {
        let estate = Estate::open(".", name, self.workspace_options()).await?;
        for warning in estate.warnings() {
            output::warn(warning);
        }
        for member in estate.members().iter().filter(|_| may_ask && self.is_interactive()) {
            let (Ok(stack), name) = (&member.stack, member.name()) else { continue };
            stack.workspace().ask_with(move |question| {
                output::note(format_args!("For {name}:"));
                prompt::passphrase(question)
            });
        }
        Ok(estate)
    }

    /// Whether this is no project's folder, and has projects below it that `--stack` does not pick from.
    pub fn is_above_projects(&self) -> bool {
        let names_one = self.args.stack.as_ref().is_some_and(|name| name.split('/').count() > 2);
        !names_one && Estate::is_at(".")
    }

    /// The stack's name for a command that also takes it as an argument.
    pub fn stack_name<'a>(&'a self, argument: Option<&'a str>) -> Result<Option<&'a str>> {
        let flag = self.args.stack.as_deref();
        let Some(name) = argument else { return Ok(flag) };
        // An argument wins over the variable, and only the flag itself can contradict it.
        if let Some(other) = flag
            && other != name
            && env::var("PULUMI_STACK").ok().as_deref() != flag
        {
            let message = format!("the argument says {name}, and --stack says {other}");
            return Err(Error::new(ErrorKind::Usage, message).with_hint("name the stack once"));
        }
        advice::name_stack(name);
        Ok(argument)
    }

    /// Passes if `yes` is set or the user agrees. No terminal never means yes.
    pub async fn confirm(&self, yes: bool, question: impl Into<Confirmation>) -> Result<()> {
        self.confirm_afresh(yes || skips_confirmations(), question.into()).await
    }

    /// For what a variable that was set for other commands must not agree to.
    pub async fn confirm_afresh(&self, yes: bool, question: Confirmation) -> Result<()> {
        if yes {
            return Ok(());
        }
        if !self.is_interactive() {
            return Err(Error::new(ErrorKind::Usage, "there is no terminal to confirm this on")
                .with_hint("pass --yes to go ahead"));
        }
        question.ask().await
    }
}

fn skips_confirmations() -> bool {
    env::var("PULUMI_SKIP_CONFIRMATIONS").is_ok_and(|it| is_truthy(&it))
}

fn is_capable_terminal() -> bool {
    stdout().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// `--json`, in both of Pulumi's spellings.
#[derive(Args, Clone, Copy, Default)]
pub(super) struct JsonFlag {
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    #[arg(long, hide = true)]
    output: Option<OutputKind>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum OutputKind {
    #[value(alias = "text")]
    Default,
    Json,
}

impl JsonFlag {
    pub fn is_set(self) -> bool {
        self.json || self.output == Some(OutputKind::Json)
    }
}
