//! The two requests that plumb makes of an ssh-agent.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use bytes::{Buf, BufMut, Bytes};
use ssh_key::{PublicKey, Signature};

use crate::model::{Context, Error, Result};

const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;
/// Otherwise an RSA key signs with SHA-1, which nobody accepts.
const RSA_SHA2_512: u32 = 4;
const LONGEST_MESSAGE: usize = 1 << 20;

/// Without an agent there are none.
pub fn keys() -> Vec<PublicKey> {
    let mut keys = Vec::new();
    let Ok(mut answer) = exchange(&[REQUEST_IDENTITIES], IDENTITIES_ANSWER) else { return keys };
    let _count = answer.try_get_u32();
    while let (Some(key), Some(_comment)) = (take_string(&mut answer), take_string(&mut answer)) {
        keys.extend(PublicKey::from_bytes(&key));
    }
    keys
}

/// Blocks while the agent asks for a touch or a confirmation.
pub fn sign(key: &PublicKey, data: &[u8]) -> Result<Signature> {
    let mut request = vec![SIGN_REQUEST];
    put_string(&mut request, &key.to_bytes().context("cannot encode the key")?);
    put_string(&mut request, data);
    request.put_u32(if key.key_data().is_rsa() { RSA_SHA2_512 } else { 0 });
    let mut answer = exchange(&request, SIGN_RESPONSE).context("ssh-agent did not sign")?;
    let signature = take_string(&mut answer).unwrap_or_default();
    Signature::try_from(&signature[..]).context("cannot read the signature from ssh-agent")
}

fn exchange(request: &[u8], expected: u8) -> Result<Bytes> {
    let socket = std::env::var_os("SSH_AUTH_SOCK").unwrap_or_default();
    let mut agent = UnixStream::connect(socket).context("cannot connect")?;
    let mut message = Vec::new();
    put_string(&mut message, request);
    agent.write_all(&message).context("cannot ask")?;

    let mut length = [0; 4];
    agent.read_exact(&mut length).context("no answer")?;
    let mut answer = vec![0; LONGEST_MESSAGE.min(u32::from_be_bytes(length) as usize)];
    agent.read_exact(&mut answer).context("no answer")?;
    let mut answer = Bytes::from(answer);
    if answer.try_get_u8() == Ok(expected) { Ok(answer) } else { Err(Error::other("it refused")) }
}

fn put_string(message: &mut Vec<u8>, bytes: &[u8]) {
    message.put_u32(bytes.len() as u32);
    message.put_slice(bytes);
}

fn take_string(message: &mut Bytes) -> Option<Bytes> {
    let length = message.try_get_u32().ok()? as usize;
    if length <= message.len() { Some(message.split_to(length)) } else { None }
}
