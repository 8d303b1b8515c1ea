//! Writes to the terminal on a thread of its own, since a write blocks for as long as nobody reads.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use super::keyboard::Shown;
use super::{BORROWED, restore_screen};
use crate::console::input::Input;

pub enum Job {
    /// Dropped once the terminal has been given back.
    Draw(Vec<u8>),
    /// All of a frame has been written, so a key from now on may answer it.
    CountFrame,
    Restore,
    /// A line for the standard error stream.
    Say(String),
    /// Lets go of the terminal for good.
    Close,
}

/// Clones feed the same thread. What is written to one is sent when it is flushed.
#[derive(Clone)]
pub struct Output {
    unsent: Vec<u8>,
    jobs: mpsc::Sender<Job>,
    /// How many jobs are not done.
    backlog: watch::Sender<usize>,
}

impl Output {
    /// A write that fails is sent to `inputs` as [`Input::Lost`].
    pub fn start(shown: Arc<Shown>, inputs: UnboundedSender<Input>) -> io::Result<Self> {
        let mut stdout = without_lock(io::stdout())?;
        let mut stderr = without_lock(io::stderr())?;
        let (jobs, queue) = mpsc::channel();
        let backlog = watch::Sender::new(0);
        let output = Self { unsent: Vec::new(), jobs, backlog: backlog.clone() };
        std::thread::spawn(move || {
            for job in queue.iter().take_while(|job| !matches!(job, Job::Close)) {
                if perform(job, &mut stdout, &mut stderr, &shown).is_err() {
                    inputs.send(Input::Lost).ok();
                }
                backlog.send_modify(|backlog| *backlog -= 1);
            }
        });
        Ok(output)
    }

    pub fn send(&self, job: Job) {
        self.backlog.send_modify(|backlog| *backlog += 1);
        self.jobs.send(job).ok();
    }

    pub fn has_caught_up(&self) -> bool {
        *self.backlog.borrow() == 0
    }

    pub async fn caught_up(&self) {
        self.backlog.subscribe().wait_for(|backlog| *backlog == 0).await.ok();
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let bytes = std::mem::take(&mut self.unsent);
        if !bytes.is_empty() {
            self.send(Job::Draw(bytes));
        }
        Ok(())
    }
}

/// The same stream, for a write that may never return and must not keep the process's lock on it.
pub fn without_lock(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

fn perform(job: Job, stdout: &mut File, stderr: &mut File, shown: &Shown) -> io::Result<()> {
    match job {
        Job::Draw(bytes) if BORROWED.load(Ordering::SeqCst) => stdout.write_all(&bytes),
        Job::Draw(_) | Job::Close => Ok(()),
        Job::CountFrame => {
            shown.frames.fetch_add(1, Ordering::SeqCst);
            Ok(())
        }
        Job::Restore => restore_screen(stdout),
        Job::Say(line) => writeln!(stderr, "{line}"),
    }
}
