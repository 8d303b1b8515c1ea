//! A parsed file, and errors that point into it.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use super::parse::parse_outline;
use super::{Fault, Kind, Node, Position, parse};
use crate::input::{self, Limit};
use crate::model::{Error, Result};

#[derive(Clone, Debug)]
pub struct Document {
    /// What errors call it.
    pub name: String,
    pub text: Arc<str>,
    /// Null if the file is empty.
    pub root: Node,
    pub is_root_taken: bool,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &input::read_text(path, Limit::WRITTEN)?)
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let root = parse(text).map_err(|fault| locate(name, fault))?;
        Ok(Self { name: name.to_owned(), text: text.into(), root, is_root_taken: false })
    }

    /// As [`parse_outline`] gives it, and whether it is whole.
    pub fn outline(name: &str, text: &str, bulky: &[&str]) -> Result<(Self, bool)> {
        let (root, is_whole) = parse_outline(text, bulky).map_err(|fault| locate(name, fault))?;
        Ok((
            Self { name: name.to_owned(), text: text.into(), root, is_root_taken: false },
            is_whole,
        ))
    }

    /// Leaves an empty map in its place. Errors can still be located.
    pub fn take_root(&mut self) -> Node {
        let root = self.root.clone();
        self.root.kind = Kind::Map(Arc::default());
        self.is_root_taken = true;
        root
    }

    /// The root, parsed again if it was taken.
    pub fn root_again(&self) -> Node {
        if self.is_root_taken {
            parse(&self.text).expect("it has been parsed before")
        } else {
            self.root.clone()
        }
    }

    /// An error that starts with `<file>:<line>:<column>`.
    pub fn error(&self, position: Position, message: impl Display) -> Error {
        self.locate(Fault::new(position, message))
    }

    pub fn locate(&self, fault: Fault) -> Error {
        locate(&self.name, fault)
    }
}

fn locate(name: &str, fault: Fault) -> Error {
    let error = Error::other(format!("{name}:{fault}"));
    match fault.hint {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}
