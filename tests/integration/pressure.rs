//! A reader that is slow or stuck, and floods of output.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::process::{Child, Stdio};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{Sandbox, files_below, wait_until};

/// Prints more than a pipe holds, and then declares a resource.
const TALKATIVE: &str = "
from yard import Crate
for number in range(LINES):
    print(number, 'x' * 1000, flush=True)
Crate('a')
";

fn talkative(lines: usize) -> Option<Sandbox> {
    Sandbox::python(&TALKATIVE.replace("LINES", &lines.to_string()))
}

/// A command with both of its streams on one pipe, which nobody reads yet.
struct Unread {
    child: Child,
    reader: PipeReader,
    writer: PipeWriter,
}

impl Unread {
    fn start(sandbox: &Sandbox, line: &str, flags: OFlag) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        fcntl(&writer, FcntlArg::F_SETFL(flags)).unwrap();
        let mut command = sandbox.command(line);
        command.stdout(writer.try_clone().unwrap()).stderr(writer.try_clone().unwrap());
        Self { child: command.stdin(Stdio::null()).spawn().unwrap(), reader, writer }
    }

    fn until_full(&mut self) {
        wait_until("the pipe is full", || {
            assert_eq!(self.child.try_wait().unwrap(), None);
            let writable = PollFd::new(self.writer.as_fd(), PollFlags::POLLOUT);
            poll(&mut [writable], PollTimeout::ZERO) == Ok(0)
        });
    }

    /// Returns the exit code.
    fn terminate(mut self) -> Option<i32> {
        kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM).unwrap();
        wait_until("it ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    fn read_to_success(mut self) -> String {
        drop(self.writer);
        let mut text = String::new();
        self.reader.read_to_string(&mut text).unwrap();
        assert!(self.child.wait().unwrap().success(), "{text}");
        text
    }
}

fn is_locked(sandbox: &Sandbox) -> bool {
    let locks = sandbox.root().join("backend/.pulumi/locks");
    locks.exists() && !files_below(&locks).is_empty()
}

fn until_created_and_unlocked(sandbox: &Sandbox) {
    wait_until("the run has ended", || sandbox.yard().has_begun("create a") && !is_locked(sandbox));
    assert_eq!(sandbox.names(), ["a"]);
}

#[test]
fn an_update_ends_and_unlocks_although_nobody_reads() {
    for line in ["up --yes", "up --yes --json", "up --yes --logtostderr -v 9"] {
        let Some(sandbox) = talkative(200) else { return };
        let mut unread = Unread::start(&sandbox, line, OFlag::empty());
        until_created_and_unlocked(&sandbox);
        unread.until_full();
        assert_eq!(unread.terminate(), Some(8), "{line}");
    }
}

#[test]
fn a_signal_cancels_a_run_whose_output_is_stuck() {
    let program = format!("{TALKATIVE}import time\ntime.sleep(3600)\n").replace("LINES", "200");
    let Some(sandbox) = Sandbox::python(&program) else { return };
    let mut unread = Unread::start(&sandbox, "up --yes --skip-preview", OFlag::empty());
    unread.until_full();
    assert!(is_locked(&sandbox));

    assert_eq!(unread.terminate(), Some(8));
    assert!(!is_locked(&sandbox));
}

#[test]
fn a_late_reader_gets_every_line_of_a_flood_in_order() {
    let Some(sandbox) = talkative(12_000) else { return };
    let unread = Unread::start(&sandbox, "up --yes --skip-preview", OFlag::empty());
    until_created_and_unlocked(&sandbox);

    let text = unread.read_to_success();
    let first_words = text.lines().filter_map(|line| line.split_whitespace().next());
    let numbers: Vec<usize> = first_words.filter_map(|word| word.parse().ok()).collect();
    assert_eq!(numbers, (0..12_000).collect::<Vec<_>>());
    assert!(text.contains("Resources: 2 created"));
}

#[test]
fn a_pipe_that_does_not_block_gets_everything() {
    let Some(sandbox) = talkative(200) else { return };
    let mut unread = Unread::start(&sandbox, "preview --json", OFlag::O_NONBLOCK);
    unread.until_full();

    let preview: Value = serde_json::from_str(&unread.read_to_success()).unwrap();
    assert_eq!(preview["diagnostics"].as_array().unwrap().len(), 200);
}

#[test]
fn a_reader_that_leaves_does_not_stop_the_update() {
    let Some(sandbox) = talkative(200) else { return };
    let Unread { mut child, reader, .. } = Unread::start(&sandbox, "up --yes", OFlag::empty());
    let first = BufReader::new(reader).lines().next().unwrap().unwrap();

    assert_eq!(first, "Previewing the update of shop/dev");
    assert!(child.wait().unwrap().success());
    assert_eq!(sandbox.names(), ["a"]);
}

#[test]
fn warnings_do_not_crowd_the_error_out_of_a_comment_or_a_json_preview() {
    let program = "
import pulumi
from yard import Crate
for number in range(120):
    pulumi.log.warn(f'warning {number} ' + 'x' * 100_000)
Crate('a', size=1)
";
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.yard().fault("check a", "size");

    let comment = sandbox.run("preview --format markdown").failure().stdout;
    let error = comment.find("error: a: ").unwrap();
    assert!(error < comment.find("warning: warning").unwrap() && comment.len() < 65_536);

    let preview = sandbox.run("preview --json").failure().json();
    let said = preview["diagnostics"].as_array().unwrap();
    assert!(said.iter().any(|it| it["severity"] == "error"));
    let is_gap = |it: &Value| it["message"].as_str().unwrap().contains("are left out here");
    assert_eq!(said.iter().filter(|it| is_gap(it)).count(), 1);
}
