//! Tells public keys and certificates from private keys.
//!
//! A private key holds its public half, so the two have lines of base64 in common.

use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::*;
use regex::Regex;

/// The first or last line of a PEM block, which all blocks of its kind share.
pub fn is_armour(line: &str) -> bool {
    (line.starts_with("-----BEGIN ") || line.starts_with("-----END ")) && line.ends_with("-----")
}

/// Whether `text` is nothing but public keys and certificates, in PEM or as SSH writes them.
pub fn is_public(text: &str) -> bool {
    static ONLY_PUBLIC: LazyLock<Regex> = LazyLock::new(|| {
        let label = "(?:(?:RSA )?PUBLIC KEY|CERTIFICATE(?: REQUEST)?)";
        let pem = format!(r"-----BEGIN {label}-----[A-Za-z0-9+/=\s]+-----END {label}-----");
        let ssh = r"(?:ssh|ecdsa)-[a-z0-9-]+ AAAA[A-Za-z0-9+/=]+(?: [^\s]+)?";
        Regex::new(&format!(r"^\s*(?:(?:{pem}|{ssh})\s*)+$")).expect("a valid regex")
    });
    ONLY_PUBLIC.is_match(text)
}

/// Where `text` has the base64 of a public key or a certificate, with or without armour. In order.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    // A line break may be escaped, inside a document.
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let (digit, line_break) = ("[A-Za-z0-9+/]", r"(?:\r?\n[ \t]*|(?:\\r)?\\n)");
        let first = format!("(?:M[A-I]{digit}{{2}}|AAAA)");
        let wrapped = format!("{digit}{{56,72}}{line_break}(?:{digit}{{60,76}}{line_break})*");
        Regex::new(&format!("{first}(?:{wrapped})?{digit}*=*")).expect("a valid regex")
    });
    let blocks = BLOCK.find_iter(text).filter(|block| starts_as_public(block.as_str()));
    blocks.map(|block| block.range()).collect()
}

/// In DER, a public key or a certificate is a sequence that starts with a sequence, and a private
/// key one that starts with a version number. SSH's public keys start with their algorithm's name.
fn starts_as_public(block: &str) -> bool {
    const SEQUENCE: u8 = 0x30;
    let Some(Ok(head)) = block.get(..12).map(|head| BASE64_STANDARD.decode(head)) else {
        return false;
    };
    match head[..] {
        [SEQUENCE, 0..=0x7f, first, ..]
        | [SEQUENCE, 0x81, _, first, ..]
        | [SEQUENCE, 0x82, _, _, first, ..] => first == SEQUENCE,
        [0, 0, 0, _, ref name @ ..] => name.starts_with(b"ssh-") || name.starts_with(b"ecdsa"),
        _ => false,
    }
}
