//! Tells an SDK's trace of its own calls from the debug messages of a program.
//!
//! The SDKs send several such messages for each resource. Some quote its inputs and outputs, with
//! secrets in plain text that plumb has not met yet and so cannot mask.

/// Each is a part of a message of the Python, Node, Java or .NET SDK.
const PHRASES: [&str; 18] = [
    " RPC prepared: ",
    " RPC finished: ",
    "registering resource: ty=",
    "resource registration prepared: ",
    "resource registration successful: ",
    "register resource outputs prepared: ",
    "incoming output value translated: ",
    "exception when preparing or executing rpc",
    "exception after executing rpc",
    "waiting for quiescence; ",
    "Registering resource: t=",
    "Registering resource start: t=",
    "Registering resource monitor ",
    "Preparing resource: t=",
    "Prepared resource: t=",
    "Fields to assign: ",
    "Serialize property[",
    // Marks a secret on the wire, whichever message quotes it.
    "1b47061264138c4ac30d75fd1eb44270",
];

pub(super) fn is_sdk_trace(message: &str) -> bool {
    // Node sends the arguments of an invoke with nothing before them.
    message.is_empty()
        || message.starts_with(", obj=")
        || PHRASES.iter().any(|phrase| message.contains(phrase))
}
