//! An answer as it is stored: a statement, and perhaps a signature on its very bytes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Answer, ApprovalRequest, Context, Error, Result, StackIdentity};
use crate::signing::SigningKey;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    version: u32,
    pub stack: StackIdentity,
    pub run: String,
    pub digest: String,
    pub is_for_plan: bool,
    /// These two are the request's, so that they can be verified once the log is gone.
    pub needed: usize,
    pub requested_by: Option<String>,
    pub answer: Answer,
    /// The reviewer's own word for who they are.
    pub user: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredAnswer {
    version: u32,
    /// As JSON text.
    pub statement: String,
    pub signature: Option<String>,
}

impl Statement {
    pub fn new(stack: &StackIdentity, request: &ApprovalRequest, answer: Answer) -> Self {
        let user = whoami::username().unwrap_or_default();
        Self {
            version: VERSION,
            stack: stack.clone(),
            run: request.run.clone(),
            digest: request.digest.clone(),
            is_for_plan: request.is_for_plan(),
            needed: request.needed,
            requested_by: request.requested_by.clone(),
            answer,
            user: format!("{user}@{}", whoami::hostname().unwrap_or_default()),
            at: Timestamp::now(),
        }
    }

    /// May block on ssh-agent.
    pub fn signed_with(&self, key: Option<&SigningKey>) -> Result<StoredAnswer> {
        let statement = serde_json::to_string(self).context("cannot encode the answer")?;
        let signature = key.map(|key| key.sign(statement.as_bytes())).transpose()?;
        Ok(StoredAnswer { version: VERSION, statement, signature })
    }
}

impl StoredAnswer {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map_err(|_| unreadable())
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).context("cannot encode the answer")
    }

    pub fn statement(&self) -> Result<Statement> {
        let statement: Statement =
            serde_json::from_str(&self.statement).map_err(|_| unreadable())?;
        if self.version != VERSION || statement.version != VERSION {
            return Err(Error::other("it is in the format of another release of plumb"));
        }
        Ok(statement)
    }
}

/// The parser's own message would quote the text.
fn unreadable() -> Error {
    Error::other("it cannot be read")
}
