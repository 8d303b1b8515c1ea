//! What a failed call says.

use std::error::Error as _;

use prost::Message;
use tonic::Status;

use super::{google, pulumi};

/// How tonic begins the statuses that it makes up for an answer that is cut off or unreadable.
const GARBLED: [&str; 6] = [
    "Missing response message",
    "Unexpected EOF decoding stream",
    "Error, decoded message length too large",
    "failed to decode Protobuf message",
    "protocol error: ",
    "grpc-status header missing",
];

/// Whether the call ended without an answer from the peer. An answer is a status that was read off
/// the wire, whatever its code; a broken connection gives one with the transport's error as source.
pub(crate) fn is_lost(status: &Status) -> bool {
    status.source().is_some() || GARBLED.iter().any(|start| status.message().starts_with(start))
}

/// The detail of a failed call that is Pulumi's message `name`.
pub(crate) fn detail<M: Message + Default>(status: &Status, name: &str) -> Option<M> {
    let details = google::Status::decode(status.details()).ok()?.details;
    let suffix = format!("/pulumirpc.{name}");
    let found = details.into_iter().find(|detail| detail.type_url.ends_with(&suffix))?;
    M::decode(found.value.as_slice()).ok()
}

/// The peer's message, with whatever its details add.
pub(crate) fn describe(status: &Status) -> String {
    let mut text = match status.message().trim_end() {
        "" => status.code().description().to_owned(),
        message => message.to_owned(),
    };
    if let Some(cause) = detail::<pulumi::ErrorCause>(status, "ErrorCause")
        && !text.contains(&cause.message)
    {
        text = format!("{text}: {}", cause.message);
    }
    let inputs = detail::<pulumi::InputPropertiesError>(status, "InputPropertiesError");
    for input in inputs.unwrap_or_default().errors {
        text.extend(["\n  ", &input.property_path, ": ", &input.reason]);
    }
    text
}
