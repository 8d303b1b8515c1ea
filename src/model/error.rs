//! The one error that crosses module borders: what went wrong, of which kind, and what to do.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can tell apart. The command line turns this into an exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    Other,
    /// A bad invocation, or a confirmation that nobody could give.
    Usage,
    Authentication,
    /// The stack does not exist, or none is selected.
    StackMissing,
    StackExists,
    /// Someone else holds the stack's lock.
    Locked,
    /// A passphrase is needed and none was given.
    PassphraseMissing,
    PassphraseWrong,
    /// The state fails Pulumi's load-time checks.
    InvalidState,
    /// The stored state was fetched and does not parse. An import or a restore replaces it.
    CorruptState,
    /// The stored state has a version or a feature that this plumb does not know.
    NewerFormat,
    /// The change was made in full. Only something after it failed, such as its history record.
    Applied,
    /// The change stopped halfway and could not be undone. The hint says how to finish it.
    Unfinished,
    /// Changes were found where none were expected.
    UnexpectedChanges,
    Cancelled,
    /// A reviewer rejected the plan or a held step, or nobody decided in time.
    NotApproved,
    /// The cause has already been reported as an event.
    Reported,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), hint: None }
    }

    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    /// Adds the next step for the user to take.
    #[must_use]
    pub fn with_hint(mut self, hint: impl fmt::Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    #[must_use]
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// Says what was being done, in front of the message.
    #[must_use]
    pub fn during(mut self, activity: impl fmt::Display) -> Self {
        self.message = format!("{activity}: {}", self.message);
        self
    }

    /// For a failure that came after a change was made. `change` says so, as in "the tag is set".
    #[must_use]
    pub(crate) fn after_applying(mut self, change: impl fmt::Display) -> Self {
        self.message = format!("{change}, but something after that failed: {}", self.message);
        self.with_kind(ErrorKind::Applied)
    }

    /// For a failure that left everything as it was.
    #[must_use]
    pub(crate) fn with_nothing_changed(self) -> Self {
        let hint = match self.hint() {
            Some(hint) => format!("nothing was changed; {hint}"),
            None => "nothing was changed".to_owned(),
        };
        self.with_hint(hint)
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The message, with the hint on a line below it.
    pub(crate) fn message_and_hint(&self) -> String {
        let hint = self.hint().map(|hint| format!("\nhint: {hint}"));
        format!("{self}{}", hint.unwrap_or_default())
    }
}

/// Turns any error into an [`Error`] that says what was being done.
pub(crate) trait Context<T> {
    fn context(self, activity: impl fmt::Display) -> Result<T>;
    fn with_context<D: fmt::Display>(self, activity: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: std::error::Error + 'static> Context<T> for Result<T, E> {
    fn context(self, activity: impl fmt::Display) -> Result<T> {
        self.with_context(|| activity)
    }

    fn with_context<D: fmt::Display>(self, activity: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| adopt(&cause).during(activity()))
    }
}

/// Keeps the kind and hint of our own errors, and the chain of causes of foreign ones.
fn adopt(cause: &(dyn std::error::Error + 'static)) -> Error {
    if let Some(ours) = cause.downcast_ref::<Error>() {
        return ours.clone();
    }
    let mut message = cause.to_string();
    for source in std::iter::successors(cause.source(), |error| error.source()) {
        let text = source.to_string();
        if !message.contains(&text) {
            message = format!("{message}: {text}");
        }
    }
    let code = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::raw_os_error);
    if code == Some(nix::libc::EMFILE) {
        return Error::other(message).with_hint(
            "raise the hard limit on open files (`ulimit -Hn`), or pass a lower --parallel",
        );
    }
    Error::other(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_keeps_the_kind_and_hint() {
        let locked: Result<()> = Err(Error::new(ErrorKind::Locked, "locked").with_hint("wait"));
        let error = locked.context("cannot update dev").unwrap_err();
        assert_eq!(error.to_string(), "cannot update dev: locked");
        assert_eq!((error.kind(), error.hint()), (ErrorKind::Locked, Some("wait")));
    }
}
