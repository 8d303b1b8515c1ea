//! How a run is found on its own machine: a note in the Pulumi home names its socket.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::model::{RunInfo, is_run_id};
use crate::plugin::private_folder;
use crate::store::Process;

const VERSION: u32 = 1;
const SOCKET: &str = "socket";

#[derive(Serialize, Deserialize)]
pub struct Note {
    version: u32,
    pub run: RunInfo,
    /// Of the stack.
    pub location: String,
    /// Not in the home, since a socket's path has to be short.
    folder: PathBuf,
    process: Process,
}

/// Removes the note and the socket when it is dropped.
pub(super) struct Registration {
    path: PathBuf,
    folder: TempDir,
}

impl Note {
    /// Those of the runs that may be under way. What a killed run has left is removed.
    pub fn all(home: &Path) -> Vec<Self> {
        let mut notes = Vec::new();
        for entry in fs::read_dir(notes_folder(home)).into_iter().flatten().flatten() {
            let bytes = fs::read(entry.path()).unwrap_or_default();
            match serde_json::from_slice::<Self>(&bytes) {
                Ok(note) if note.version != VERSION || !is_run_id(&note.run.id) => {}
                Ok(note) if note.process.has_ended() => {
                    fs::remove_file(note.socket()).ok();
                    fs::remove_dir(&note.folder).ok();
                    fs::remove_file(entry.path()).ok();
                }
                Ok(note) => notes.push(note),
                Err(_) => {}
            }
        }
        notes
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join(SOCKET)
    }
}

impl Registration {
    /// Only this user can reach the socket.
    pub fn new(home: &Path, id: &str) -> io::Result<Self> {
        let folder = private_folder().map_err(io::Error::other)?;
        fs::create_dir_all(notes_folder(home))?;
        // The runs of an estate may share their ID.
        let name = format!("{id}-{}.json", uuid::Uuid::new_v4().simple());
        Ok(Self { path: notes_folder(home).join(name), folder })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    pub fn write(&self, run: RunInfo, location: String) -> io::Result<()> {
        let folder = self.folder.path().to_owned();
        let note = Note { version: VERSION, run, location, folder, process: Process::this() };
        fs::write(&self.path, serde_json::to_vec(&note)?)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

fn notes_folder(home: &Path) -> PathBuf {
    home.join("plumb/runs")
}
