//! Tells a secret that is about to be stored in the open.

/// A key that speaks of a secret, with a value that jumps between kinds of character as random text
/// does. Words, names and numbers do not.
pub fn looks_like_a_secret(key: &str, value: &str) -> bool {
    let name = key.rsplit(':').next().unwrap_or(key).to_lowercase();
    let start = &value.as_bytes()[..value.len().min(16)];
    let jumps = start.windows(2).filter(|pair| {
        matches!(
            pair,
            [b'a'..=b'z', b'A'..=b'Z' | b'0'..=b'9']
                | [b'A'..=b'Z', b'0'..=b'9']
                | [b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z']
        )
    });
    ["pass", "pwd", "secret", "token"].iter().any(|word| name.contains(word))
        && start.len() >= 10
        && jumps.count() >= 4
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_text_under_a_telling_key_looks_like_a_secret() {
        assert!(looks_like_a_secret("dbPassword", "x7Gq2LmZ9pTw4Rb1"));
        assert!(looks_like_a_secret("github:token", "9f86d081884c7d659a2feaa0"));
        assert!(!looks_like_a_secret("commit", "9f86d081884c7d659a2feaa0"));
        assert!(!looks_like_a_secret("secrets:region", "x7Gq2LmZ9pTw4Rb1"));
        for plain in ["MySecretName1", "https://auth.example.com/v2", "3600", "prod/db/password"] {
            assert!(!looks_like_a_secret("secretName", plain), "{plain}");
        }
    }
}
