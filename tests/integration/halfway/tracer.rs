//! Runs the real binary under `ptrace`, and makes one of its writes go wrong.
//!
//! A file takes its place by a rename and leaves it by an unlink, in the backend as in the project
//! and the Pulumi home. So those calls are the writes.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::support::Sandbox;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The write fails.
    Refusal,
    /// The write gets through, and seems to have failed.
    LostAnswer,
    /// The write fails, and so does each after it.
    Outage,
    /// The process dies just before the write.
    Kill,
}

impl Fault {
    pub const ALL: [Self; 4] = [Self::Refusal, Self::LostAnswer, Self::Outage, Self::Kill];
}

pub struct Traced {
    /// `None` if it was killed.
    pub code: Option<i32>,
    /// Both streams.
    pub said: String,
    /// The file of each write that it began.
    pub writes: Vec<PathBuf>,
}

struct Tracer<'a> {
    root: &'a Path,
    /// With the number of the write, from 0.
    fault: Option<(Fault, usize)>,
    writes: Vec<PathBuf>,
    /// The threads whose present call is to return an error.
    failing: HashSet<Pid>,
}

pub fn trace(sandbox: &Sandbox, line: &str, input: &str, fault: Option<(Fault, usize)>) -> Traced {
    let [stdin, output] = ["tmp/stdin", "tmp/output"].map(|name| sandbox.root().join(name));
    std::fs::write(&stdin, input).unwrap();
    let streams = File::create(&output).unwrap();
    let mut command = sandbox.command(line);
    command.stdin(File::open(stdin).unwrap()).stdout(streams.try_clone().unwrap()).stderr(streams);
    // SAFETY: one system call, which allocates nothing.
    unsafe { command.pre_exec(|| Ok(ptrace::traceme()?)) };
    #[expect(clippy::zombie_processes, reason = "`follow` waits for it")]
    let child = command.spawn().unwrap();

    let mut tracer =
        Tracer { root: sandbox.root(), fault, writes: Vec::new(), failing: HashSet::new() };
    let code = tracer.follow(Pid::from_raw(child.id().cast_signed()));
    Traced { code, said: std::fs::read_to_string(output).unwrap(), writes: tracer.writes }
}

impl Tracer<'_> {
    fn follow(&mut self, process: Pid) -> Option<i32> {
        waitpid(process, None).unwrap();
        let options = Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACESYSGOOD
            | Options::PTRACE_O_EXITKILL;
        ptrace::setoptions(process, options).unwrap();
        ptrace::syscall(process, None).unwrap();
        loop {
            // Other tests' children are not this thread's to wait for.
            let flags = WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD;
            let (thread, signal) = match waitpid(None, Some(flags)).unwrap() {
                WaitStatus::Exited(ended, code) if ended == process => return Some(code),
                WaitStatus::Signaled(ended, ..) if ended == process => return None,
                WaitStatus::PtraceSyscall(thread) => {
                    // A thread may be gone already, with its process.
                    self.at_call(process, thread).ok();
                    (thread, None)
                }
                WaitStatus::PtraceEvent(thread, ..)
                | WaitStatus::Stopped(thread, Signal::SIGSTOP) => (thread, None),
                WaitStatus::Stopped(thread, signal) => (thread, Some(signal)),
                _ => continue,
            };
            ptrace::syscall(thread, signal).ok();
        }
    }

    /// A thread stops on its way into a call, and again on its way out.
    fn at_call(&mut self, process: Pid, thread: Pid) -> nix::Result<()> {
        let mut registers = ptrace::getregs(thread)?;
        if self.failing.remove(&thread) {
            registers.rax = i64::from(-libc::EIO).cast_unsigned();
            return ptrace::setregs(thread, registers);
        }
        let is_entering = registers.rax.cast_signed() == i64::from(-libc::ENOSYS);
        if !is_entering {
            return Ok(());
        }
        let Some(file) = self.written_by(thread, &registers) else { return Ok(()) };
        let number = self.writes.len();
        self.writes.push(file);
        let fault = match self.fault {
            Some((fault, at)) if number == at || fault == Fault::Outage && number > at => fault,
            _ => return Ok(()),
        };
        self.failing.insert(thread);
        if fault != Fault::LostAnswer {
            // There is no call of this number, so none is made.
            registers.orig_rax = u64::MAX;
            ptrace::setregs(thread, registers)?;
        }
        if fault == Fault::Kill { kill(process, Signal::SIGKILL) } else { Ok(()) }
    }

    fn written_by(&self, thread: Pid, registers: &libc::user_regs_struct) -> Option<PathBuf> {
        let (address, is_removal) = match registers.orig_rax.cast_signed() {
            libc::SYS_rename => (registers.rsi, false),
            libc::SYS_renameat | libc::SYS_renameat2 => (registers.r10, false),
            libc::SYS_unlink => (registers.rdi, true),
            libc::SYS_unlinkat => (registers.rsi, true),
            _ => return None,
        };
        let mut bytes = [0; 512];
        let length = File::open(format!("/proc/{thread}/mem")).ok()?.read_at(&mut bytes, address);
        let text = bytes[..length.ok()?].split(|byte| *byte == 0).next()?;
        let path = Path::new(str::from_utf8(text).ok()?);
        let is_draft = path.file_name()?.to_str()?.starts_with('.');
        if is_draft || is_removal && !path.exists() {
            return None;
        }
        path.strip_prefix(self.root).ok().map(Path::to_owned)
    }
}
