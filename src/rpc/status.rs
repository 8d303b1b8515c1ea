//! What a failed call says.

use std::error::Error as _;

use prost::Message;
use tonic::Status;

use super::{google, pulumi};

/// How tonic begins the statuses that it makes up for an answer that is cut off or unreadable. They
/// have no source, and codes that a peer may send too.
const UNREADABLE: [&str; 7] = [
    "Content is compressed with ",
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
    status.source().is_some() || UNREADABLE.iter().any(|start| status.message().starts_with(start))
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

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use tonic::Code;

    use super::*;
    use crate::rpc::pulumi::resource_provider_client::ResourceProviderClient;
    use crate::rpc::{Listener, connect};

    async fn create_at(address: &str) -> Status {
        let mut client = ResourceProviderClient::new(connect(address).unwrap());
        client.create(pulumi::CreateRequest::default()).await.unwrap_err()
    }

    /// What tonic makes of this HTTP response.
    async fn status_of(code: u16, headers: &[(&str, &str)], body: &'static [u8]) -> Status {
        let mut response = http::Response::builder().status(code);
        for (name, value) in headers {
            response = response.header(*name, *value);
        }
        let response = response.body(body).unwrap();
        let router = axum::Router::new().fallback(async || response.map(Body::from));
        let serving = Listener::bind().await.unwrap().serve(router.into());
        create_at(serving.address()).await
    }

    #[tokio::test]
    async fn tonic_words_each_unreadable_answer_as_listed() {
        let ok = [("grpc-status", "0")];
        let statuses = [
            status_of(200, &[("grpc-encoding", "gzip")], b"").await,
            status_of(200, &ok, b"").await,
            status_of(200, &ok, b"\0\0\0\0\x09cut").await,
            status_of(200, &ok, b"\0\x7f\0\0\0").await,
            status_of(200, &ok, b"\0\0\0\0\x01\xff").await,
            // A whole message, and no status after it.
            status_of(200, &[], b"\0\0\0\0\0").await,
            status_of(502, &[], b"").await,
        ];
        assert_eq!(statuses.len(), UNREADABLE.len());
        for (status, start) in statuses.iter().zip(UNREADABLE) {
            assert!(status.message().starts_with(start) && is_lost(status), "{status:?}");
        }
        for flagged in [b"\x01\0\0\0\0", b"\x07\0\0\0\0"] {
            assert!(is_lost(&status_of(200, &ok, flagged).await));
        }
    }

    #[tokio::test]
    async fn a_connection_that_breaks_is_lost() {
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap().to_string();
        let hang_up = async { drop(socket.accept().await) };
        let (status, ()) = tokio::join!(create_at(&address), hang_up);
        assert!(is_lost(&status), "{status:?}");
    }

    #[tokio::test]
    async fn an_error_that_the_peer_sends_is_an_answer_whatever_its_code() {
        for code in 1..=16 {
            let headers = [("grpc-status", &*code.to_string()), ("grpc-message", "no")];
            let status = status_of(200, &headers, b"").await;
            assert!(status.code() == Code::from(code) && !is_lost(&status), "{status:?}");
        }
    }
}
