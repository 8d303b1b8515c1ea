//! The command line: arguments in, plain text or JSON out.
//!
//! Each group of commands has a file with its arguments and a `run(self, &Context)`.

mod context;
mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::context::{Context, GlobalArgs};
use crate::model::{Error, ErrorKind, PULUMI_VERSION, Result};

/// Review and deploy Pulumi stacks. Without a command, opens the console.
#[derive(Parser)]
#[command(name = "plumb", version, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    global: GlobalArgs,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Print the version
    Version,
}

impl Command {
    async fn run(self, _context: &Context) -> Result<()> {
        match self {
            Self::Version => output::line(format_args!("v{PULUMI_VERSION}")),
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new().map_err(Error::other);
    let outcome = runtime.and_then(|runtime| {
        runtime.block_on(async {
            let context = Context::new(cli.global)?;
            cli.command.unwrap_or(Command::Version).run(&context).await
        })
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    output::report(&error);
    ExitCode::from(exit_code(error.kind()))
}

/// Pulumi's codes.
fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Usage => 2,
        ErrorKind::Authentication => 3,
        ErrorKind::StackMissing => 6,
        ErrorKind::UnexpectedChanges => 7,
        ErrorKind::Cancelled => 8,
        _ => 1,
    }
}
