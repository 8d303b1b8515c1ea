//! What a stack file's `environment` says by itself, with nothing from the backend.

use async_trait::async_trait;

use super::evaluate::Evaluator;
use super::host::Host;
use super::{Access, Definition, Opened};
use crate::model::{Error, PropertyMap, Result, Segment};
use crate::secrets::Keyring;
use crate::yaml::{Document, Node};

/// Marks each variable that loads code, if the stack file alone gives it the value that it has.
pub(super) async fn mark(
    opened: &mut Opened,
    (document, node): (&Document, &Node),
    keyring: &Keyring,
    access: Access,
) {
    // Pulumi Cloud evaluates definitions that plumb cannot.
    let Ok(definition) = Definition::within(document, node) else { return };
    let host = NoBackend(keyring);
    for (section, name, item) in opened.loaders_mut() {
        let path = [Segment::Key(section.into()), Segment::Key(name.into())];
        let mut evaluator = Evaluator::new(&host, Access { open: false, ..access }, "");
        if let Ok(Some(own)) = evaluator.without_imports(&definition, &path).await {
            item.is_from_project = !own.has_unknowns() && own.to_json(true) == item.to_json(true);
        }
    }
}

struct NoBackend<'k>(&'k Keyring);

fn needs_backend() -> Error {
    Error::other("it needs the backend")
}

#[async_trait]
impl Host for NoBackend<'_> {
    async fn definition(&self, _: &str) -> Result<Definition> {
        Err(needs_backend())
    }

    async fn outputs(&self, _: &str) -> Result<PropertyMap> {
        Err(needs_backend())
    }

    async fn user(&self) -> Result<String> {
        Err(needs_backend())
    }

    fn keyring(&self) -> &Keyring {
        self.0
    }
}
