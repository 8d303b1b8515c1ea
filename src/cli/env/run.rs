//! `plumb env run`

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::process::{ExitStatus, Stdio};

use clap::Args;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::automation::{Access, Workspace};
use crate::blocking;
use crate::cli::exit_as;
use crate::cli::output::write_all;
use crate::model::{Context, Result, Scrubber, StreamScrubber};
use crate::plugin::open_files::restore_limit;

#[derive(Args)]
pub(in crate::cli) struct RunArgs {
    /// Give the command the terminal, and leave secrets in its output
    #[arg(short, long)]
    interactive: bool,
    environment: String,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl RunArgs {
    /// Ends the process with the command's own exit code, unless that is 0.
    pub(super) async fn run(self, workspace: &Workspace) -> Result<()> {
        exit_as(self.run_command(workspace).await?)
    }

    async fn run_command(&self, workspace: &Workspace) -> Result<ExitStatus> {
        let values = workspace.environment(&self.environment).evaluate(Access::EVERYTHING).await?;
        // No signal may end this process while it has files to delete.
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let _interrupt = listen(SignalKind::interrupt())?;
        let _quit = listen(SignalKind::quit())?;
        let mut terminate = listen(SignalKind::terminate())?;
        let mut hangup = listen(SignalKind::hangup())?;
        let exported = values.opened.export()?;
        let scrubber = Scrubber::default();
        values.opened.teach(&scrubber);

        let output = || if self.interactive { Stdio::inherit() } else { Stdio::piped() };
        let activity = format!("cannot run {}", self.command[0].display());
        let mut command = Command::new(&self.command[0]);
        restore_limit(&mut command);
        let mut child = command
            .args(&self.command[1..])
            .envs(&exported.variables)
            .stdout(output())
            .stderr(output())
            .kill_on_drop(true)
            .spawn()
            .context(&activity)?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut relaying = std::pin::pin!(futures::future::join(
            relay(stdout, io::stdout, &scrubber),
            relay(stderr, io::stderr, &scrubber),
        ));
        let mut is_relaying = true;
        let mut status = None;
        loop {
            let mut received = None;
            // The terminal itself sends Ctrl-C to the command.
            tokio::select! {
                _ = &mut relaying, if is_relaying => is_relaying = false,
                ended = child.wait(), if status.is_none() => status = Some(ended.context(&activity)?),
                _ = terminate.recv() => received = Some(Signal::SIGTERM),
                _ = hangup.recv() => received = Some(Signal::SIGHUP),
            }
            if let Some(signal) = received
                && !pass_on(signal, &child)
            {
                is_relaying = false;
            }
            if !is_relaying && let Some(status) = status {
                return Ok(status);
            }
        }
    }
}

/// Whether the child was still there to get it.
fn pass_on(signal: Signal, child: &Child) -> bool {
    child.id().is_some_and(|id| kill(Pid::from_raw(id.cast_signed()), signal).is_ok())
}

/// Copies line by line, with each known secret masked. Other bytes pass as they are.
async fn relay<S: AsFd + 'static>(
    from: Option<impl AsyncRead + Unpin>,
    to: fn() -> S,
    scrubber: &Scrubber,
) -> io::Result<()> {
    let Some(mut from) = from else { return Ok(()) };
    let write = |bytes: Vec<u8>| blocking::run(move || write_all(to(), &bytes));
    let mut stream = StreamScrubber::new(scrubber.clone());
    let mut chunk = Vec::with_capacity(64 << 10);
    while from.read_buf(&mut chunk).await? > 0 {
        write(stream.push(&chunk)).await?;
        chunk.clear();
    }
    write(stream.finish()).await
}
