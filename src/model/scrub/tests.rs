use std::collections::HashMap;

use proptest::prelude::*;

use super::*;
use crate::model::go_json;

#[test]
fn raw_escaped_and_partial_forms_are_masked() {
    let scrubber = Scrubber::default();
    scrubber.learn(&Value::Array(vec![Value::secret("first line\nsecond line"), "open".into()]));
    assert_eq!(scrubber.scrub(r#"{"k":"first line\nsecond line"}"#), r#"{"k":"[secret]"}"#);
    assert_eq!(scrubber.scrub("open: second line"), "open: [secret]");
}

#[test]
fn overlapping_secrets_leave_nothing_behind_however_many_are_known() {
    let scrubber = Scrubber::default();
    scrubber.learn_text("abcdef");
    scrubber.learn_text("defghi");
    assert_eq!(scrubber.scrub("<abcdefghi>"), "<[secret]>");
    for n in 0..50 {
        scrubber.learn_text(&format!("secret-{n}"));
    }
    assert_eq!(scrubber.scrub("<abcdefghi> secret-49"), "<[secret]> [secret]");
}

#[test]
fn scrubbing_again_changes_nothing() {
    let scrubber = Scrubber::default();
    scrubber.learn_text("secret");
    assert_eq!(scrubber.scrub(&scrubber.scrub("a secret")), "a [secret]");
}

#[test]
fn a_cut_splits_no_secret_and_no_character() {
    let scrubber = Scrubber::default();
    scrubber.learn_text("abcd");
    scrubber.learn_text("cdef");
    let cuts = [0, 1, 2, 3, 7, 8, 20].map(|most| scrubber.cut_before("éabcdef.".as_bytes(), most));
    assert_eq!(cuts, [0, 0, 2, 2, 2, 8, 9]);
}

#[test]
fn a_trigger_is_learnt_and_a_hint_is_masked() {
    let record = Resource::new(crate::model::Urn::new("dev", "shop", "x:y:Z", "a"));
    let scrubber = Scrubber::default();
    scrubber.learn_record(&Resource { replacement_trigger: Value::secret("hunter2"), ..record });
    let error = scrubber.scrub_error(&Error::other("bad hunter2").with_hint("not hunter2"));
    assert_eq!((error.message(), error.hint()), ("bad [secret]", Some("not [secret]")));
}

#[test]
fn secrets_that_are_learnt_between_searches_are_all_found() {
    let scrubber = Scrubber::default();
    for n in 0..200 {
        scrubber.learn_text(&format!("<secret-{n}>"));
        assert_eq!(scrubber.scrub(&format!("<secret-{}>", n / 2)), MASK);
    }
}

#[test]
fn a_line_that_a_private_key_shares_with_its_public_half_is_no_secret_there() {
    use base64::prelude::*;
    let block = |head: &[u8], filler: u8| {
        let first = [head, &[filler; 48][head.len()..]].concat();
        format!("{}\n{}", BASE64_STANDARD.encode(first), BASE64_STANDARD.encode([7; 48]))
    };
    let pem = |label, body| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    let (private, bare) = (block(&[0x30, 94, 2, 1, 0], 1), block(&[0x30, 94, 0x30], 2));
    let (key, public) = (pem("PRIVATE KEY", &private), pem("PUBLIC KEY", &bare));
    let ssh = format!("ssh-rsa {}", block(b"\0\0\0\x07ssh-rsa", 3).replace('\n', ""));
    let scrubber = Scrubber::default();
    scrubber.learn(&Value::secret(vec![key.as_str().into(), Value::from(public.as_str())]));

    let escaped = serde_json::to_string(&public).unwrap();
    for text in [&public, &escaped, &bare.replace('\n', ""), &ssh, &pem("PRIVATE KEY", &ssh)] {
        assert_eq!(scrubber.scrub_from(8, text), *text);
    }
    let indented = format!("{public}{}", key.replace('\n', "\n  "));
    assert_eq!(scrubber.scrub_from(8, &indented).matches(MASK).count(), 2);
    assert_eq!(scrubber.scrub_from(8, &private[..64]), MASK);
}

#[test]
fn what_one_scrubber_has_learnt_or_remembers_passes_to_another() {
    let (first, second) = (Scrubber::default(), Scrubber::default());
    first.learn_text("first line\nsecond line");
    first.remember("user:password");
    second.learn_from(&first);
    second.learn_from(&second);
    assert_eq!(second.scrub("second line, user:password"), "[secret], [secret]");
    assert!(second.remembers("user:password"));
    second.learn_text("user:password");
    assert!(!second.remembers("user:password"));
}

/// Comparing at each place would take 10^10 steps.
#[test]
fn one_letter_repeated_is_found_wherever_it_overlaps_itself() {
    let scrubber = Scrubber::default();
    scrubber.learn_text(&"x".repeat(100_000));
    scrubber.learn_text(&("x".repeat(100_001) + "!"));
    assert_eq!(scrubber.scrub(&format!("<{}>", "x".repeat(200_000))), "<[secret]>");
    let too_few = format!("<{}>", "x".repeat(99_999));
    assert_eq!(scrubber.scrub(&too_few), too_few);
}

/// Trying each length at each place would take 10^8 steps.
#[test]
fn many_secrets_that_start_with_one_letter_repeated_are_told_apart() {
    let scrubber = Scrubber::default();
    for n in 500..1000 {
        scrubber.learn_text(&"x".repeat(n));
        scrubber.learn_text(&("x".repeat(n) + "!"));
    }
    let too_few = ("x".repeat(499) + "!").repeat(200);
    let text = format!("{too_few}{}!.{}?", "x".repeat(700), "x".repeat(700));
    assert_eq!(scrubber.scrub(&text), format!("{too_few}[secret].[secret]?"));
}

/// What a scrubber must catch, kept as text and tried at every place.
#[derive(Default)]
struct Naive(HashMap<String, Kind>);

impl Naive {
    fn learn_text(&mut self, text: &str) {
        if text.len() < 3 {
            return;
        }
        let mut add = |text: &str, kind: Kind| {
            let known = self.0.entry(text.to_owned()).or_insert(kind);
            *known = kind.max(*known);
        };
        let is_public = public::is_public(text);
        for line in text.lines().map(str::trim).filter(|line| line.len() >= 8) {
            add(line, if is_public || public::is_armour(line) { Kind::Public } else { Kind::Line });
        }
        let kind = if is_public { Kind::Public } else { Kind::Whole };
        for json in [serde_json::to_string(text).unwrap(), go_json(&text).unwrap()] {
            add(&json[1..json.len() - 1], kind);
        }
        add(text, kind);
    }

    fn scrub(&self, text: &str, counts: impl Fn(&Range<usize>, Kind) -> bool) -> String {
        let mut found = Vec::new();
        for (start, _) in text.char_indices() {
            for (secret, kind) in &self.0 {
                let place = start..start + secret.len();
                if text[start..].starts_with(secret) && counts(&place, *kind) {
                    found.push(place);
                }
            }
        }
        let (mut masked, mut done) = (String::new(), 0);
        for place in found {
            if place.start >= done {
                masked.extend([&text[done..place.start], MASK]);
            }
            done = done.max(place.end);
        }
        masked + &text[done..]
    }
}

/// Made of few pieces, so that secrets overlap and start alike.
fn text() -> impl Strategy<Value = String> {
    let line = "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE";
    let public = format!("-----BEGIN PUBLIC KEY-----\n{line}\n-----END PUBLIC KEY-----\n");
    let small = ["a", "b", "ab", "aaaaaaa", "\n", "\r\n", " ", "\"", "<", "é", "\0", "\u{2028}"];
    let mut pieces = Vec::from(small.map(str::to_owned));
    pieces.extend([format!("\n{line}\n"), public, "a".repeat(270)]);
    prop::collection::vec(prop::sample::select(pieces), 0..7).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn it_masks_what_a_naive_search_does(
        rounds in prop::collection::vec((text(), text(), any::<[prop::sample::Index; 2]>()), 1..8),
    ) {
        let (scrubber, mut naive) = (Scrubber::default(), Naive::default());
        let mut forms = vec![String::new()];
        for (secret, filler, picks) in rounds {
            scrubber.learn_text(&secret);
            naive.learn_text(&secret);
            forms.extend(secret.lines().map(str::to_owned));
            forms.extend([serde_json::to_string(&secret).unwrap(), go_json(&secret).unwrap(), secret]);
            let [first, second] = picks.map(|pick| pick.get(&forms));
            let text = format!("{first}{filler}{second}");

            prop_assert_eq!(scrubber.scrub(&text), naive.scrub(&text, |_, _| true));
            let spans = public::spans(&text);
            let expected = naive.scrub(&text, |place, kind| {
                let is_public = kind == Kind::Public || kind == Kind::Line && lies_within(place, &spans);
                place.len() >= 8 && !is_public
            });
            prop_assert_eq!(scrubber.finds_from(8, &text), expected != text);
            prop_assert_eq!(scrubber.scrub_from(8, &text), expected);
        }
    }
}

#[test]
fn a_text_is_searched_again_only_once_more_is_known() {
    let (scrubber, text) = (Scrubber::default(), "postgres://app:correct-horse@db");
    scrubber.learn_text("another secret");
    assert!(!scrubber.search_once(text, || false));
    scrubber.learn_text("another secret");
    assert!(!scrubber.search_once(text, || unreachable!("nothing new is known")));

    let learns_meanwhile = || {
        scrubber.learn_text("correct-horse");
        false
    };
    scrubber.remember("a third secret");
    assert!(!scrubber.search_once(text, learns_meanwhile));
    for _ in 0..2 {
        assert!(scrubber.search_once(text, || scrubber.finds_from(8, text)));
    }
}
