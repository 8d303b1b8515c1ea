//! The command line: arguments in, plain text or JSON out.
//!
//! Each group of commands has a file with its arguments and a `run(self, &Context)`.

mod about;
mod account;
mod as_plugin;
mod as_pulumi;
mod blame;
mod cancel;
mod ci;
mod config;
mod confirmation;
mod context;
mod demo;
mod deploy;
mod editor;
mod env;
mod estate;
mod logging;
mod manual;
mod new;
mod output;
mod package;
mod parse;
mod plugin;
mod progress;
mod prompt;
mod report;
mod runs;
mod search;
mod source;
mod stack;
mod state;
mod style;
mod times;

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use clap::{CommandFactory, Parser, Subcommand};
use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};

use self::context::{Context, GlobalArgs};
use crate::automation::raise_open_file_limit;
use crate::model::{Context as _, ErrorKind, Result, advice};
use crate::signals;

/// As much as the main thread has.
const THREAD_STACK_BYTES: usize = 8 << 20;

/// Review and deploy Pulumi stacks. Without a command, opens the console.
#[derive(Parser)]
#[command(name = "plumb", version, max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Show what an update would do
    #[command(alias = "pre")]
    Preview(deploy::PreviewArgs),
    /// Make the cloud match the program
    #[command(alias = "update")]
    Up(deploy::UpArgs),
    /// Update whenever a file is saved, without asking. Not for production stacks
    Watch(deploy::WatchArgs),
    /// Make the state match the cloud
    Refresh(deploy::RefreshArgs),
    /// Delete the stack's resources
    #[command(aliases = ["down", "dn"])]
    Destroy(deploy::DestroyArgs),
    /// Compare the state with the cloud, write nothing, and exit with code 7 if they differ
    Drift(deploy::DriftArgs),
    /// Deploy the commit and the config of an earlier version again
    Rollback(deploy::RollbackArgs),
    /// Open a saved plan in the console
    Review(deploy::ReviewArgs),
    /// List runs: those that wait or are under way, and the latest that are over
    Runs(runs::RunsArgs),
    /// Watch, steer or replay a run
    Attach(runs::AttachArgs),
    /// Approve what a run is waiting for
    Approve(runs::ApproveArgs),
    /// Reject what a run is waiting for
    Reject(runs::RejectArgs),
    /// Check the signatures that a run in the history was approved with
    Verify(runs::VerifyArgs),
    /// Adopt resources that exist already
    Import(deploy::ImportArgs),
    /// Unlock a stack, and save what its interrupted run did
    Cancel(cancel::CancelArgs),
    /// Show a stack, or manage stacks
    Stack(stack::StackArgs),
    /// List the stacks of one name in every project below this folder
    Estate(estate::OverviewArgs),
    /// Write a CI workflow with a job for each of those stacks
    Ci(ci::CiArgs),
    /// Find a name, type, ID or value in every stack of the backend
    Search(search::SearchArgs),
    /// List the updates that changed a resource, or one of its values
    Blame(blame::BlameArgs),
    /// Show where the program declares a resource, who wrote that, and what changed since it was deployed
    Source(source::SourceArgs),
    /// Show or change the stack's config
    Config(config::ConfigArgs),
    /// Manage environments: config, secrets and variables that stacks share
    #[command(subcommand, alias = "esc")]
    Env(env::EnvCommand),
    /// Edit the state, leaving the cloud as it is
    State(state::StateArgs),
    /// Use components and Terraform providers, and generate their SDKs
    Package(package::PackageArgs),
    /// Start a project from a template
    #[command(aliases = ["create", "setup"])]
    New(new::NewArgs),
    /// Try plumb on a small stack of local files
    Demo(demo::DemoArgs),
    /// Install the project's dependencies and providers
    Install(plugin::InstallArgs),
    /// Manage the plugin cache
    Plugin(plugin::PluginArgs),
    /// Choose the backend that keeps stacks
    Login(account::LoginArgs),
    /// Forget a login
    Logout(account::LogoutArgs),
    /// Print who you are to the backend
    Whoami(account::WhoamiArgs),
    /// Make `pulumi` run plumb, for the Automation API and for scripts
    LinkPulumi(as_pulumi::LinkArgs),
    /// Let Pulumi use plumb's built-in provider
    LinkProvider,
    /// Show the backend, runtimes and providers that plumb finds or misses
    About(about::AboutArgs),
    /// Print a shell's completion script
    #[command(alias = "gen-completion")]
    Completion(manual::CompletionArgs),
    /// Print the man page
    Man(manual::ManArgs),
    /// Print the version
    Version,
}

impl Command {
    fn may_open_console(&self) -> bool {
        match self {
            Self::Up(args) => args.consent.is_asked_for(),
            Self::Refresh(args) => args.consent.is_asked_for(),
            Self::Destroy(args) => args.consent.is_asked_for(),
            Self::Rollback(args) => args.consent.is_asked_for(),
            Self::Review(_) | Self::Attach(_) | Self::Demo(_) => true,
            _ => false,
        }
    }

    async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Preview(args) => args.run(context).await,
            Self::Up(args) => args.run(context).await,
            Self::Watch(args) => args.run(context).await,
            Self::Refresh(args) => args.run(context).await,
            Self::Destroy(args) => args.run(context).await,
            Self::Drift(args) => args.run(context).await,
            Self::Rollback(args) => args.run(context).await,
            Self::Review(args) => args.run(context).await,
            Self::Runs(args) => args.run(context).await,
            Self::Attach(args) => args.run(context).await,
            Self::Approve(args) => args.run(context).await,
            Self::Reject(args) => args.run(context).await,
            Self::Verify(args) => args.run(context).await,
            Self::Import(args) => args.run(context).await,
            Self::Cancel(args) => args.run(context).await,
            Self::Stack(args) => args.run(context).await,
            Self::Estate(args) => args.run(context).await,
            Self::Ci(args) => args.run(context).await,
            Self::Search(args) => args.run(context).await,
            Self::Blame(args) => args.run(context).await,
            Self::Source(args) => args.run(context).await,
            Self::Config(args) => args.run(context).await,
            Self::Env(command) => command.run(context).await,
            Self::State(args) => args.run(context).await,
            Self::Package(args) => args.run(context).await,
            Self::New(args) => args.run(context).await,
            Self::Demo(args) => args.run(context).await,
            Self::About(args) => args.run(context).await,
            Self::LinkProvider => as_plugin::link(),
            Self::Install(args) => args.run().await,
            Self::Plugin(args) => args.run(context).await,
            Self::Login(args) => args.run(context).await,
            Self::Logout(args) => args.run(),
            Self::Whoami(args) => args.run(context).await,
            Self::LinkPulumi(args) => args.run(),
            Self::Completion(args) => args.run(Cli::command()),
            Self::Man(args) => args.run(Cli::command()),
            Self::Version => as_pulumi::version(),
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    raise_open_file_limit();
    if as_plugin::is_called() {
        let Err(error) = as_plugin::serve() else { return ExitCode::SUCCESS };
        output::report(&error);
        return ExitCode::FAILURE;
    }
    let cli: Cli = parse::parse(std::env::args_os().collect()).unwrap_or_else(|error| error.exit());
    if cli.global.has_screen()
        && cli.command.as_ref().is_none_or(Command::may_open_console)
        && let Err(error) = signals::leave_stand_in().context("cannot start the console")
    {
        output::report(&error);
        return ExitCode::FAILURE;
    }
    let log = logging::start(&cli.global);
    let Err(error) = execute(cli) else { return ExitCode::SUCCESS };
    tracing::error!(kind = ?error.kind(), "the command failed");
    drop(log);
    output::report(&error);
    ExitCode::from(exit_code(error.kind()))
}

fn execute(cli: Cli) -> Result<()> {
    let context = Context::new(cli.global)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(THREAD_STACK_BYTES)
        .build()
        .context("cannot start threads")?;
    let outcome = runtime.block_on(Box::pin(async {
        // With a handler, a write past the file-size limit fails instead of ending the process.
        let _too_large = signal(SignalKind::from_raw(Signal::SIGXFSZ as i32))
            .context("cannot listen for signals")?;
        match cli.command {
            Some(command) => command.run(&context).await,
            None => deploy::console(&context).await,
        }
    }));
    // Tasks are dropped, which ends their child processes, but a key that is still being derived
    // is not waited for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    // A signal can end a run while its question is still open.
    crossterm::terminal::disable_raw_mode().ok();
    outcome
}

/// Ends the process with a child's code, unless that is 0.
fn exit_as(status: ExitStatus) -> Result<()> {
    match status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()) {
        0 => Ok(()),
        code => std::process::exit(code),
    }
}

/// Pulumi's codes.
fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Usage => 2,
        ErrorKind::Authentication => 3,
        ErrorKind::StackMissing => 6,
        ErrorKind::UnexpectedChanges => 7,
        ErrorKind::Cancelled | ErrorKind::NotApproved => 8,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flags_clash() {
        Cli::command().debug_assert();
    }
}
