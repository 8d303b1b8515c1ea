use super::*;
use crate::model::{
    Action, Diagnostic, LogRecord, Operation, RunState, Scrubber, Severity, StackIdentity, Status,
    Urn, Value,
};

/// A job that waited for approval, skipped a step, had one held and had one fail.
const GOLDEN: &str = include_str!("../../../../tests/fixtures/store/log-v1.jsonl");

fn encoder(scrubber: &Scrubber) -> Encoder {
    let stack =
        StackIdentity { organization: "o".into(), project: "shop".into(), stack: "dev".into() };
    Encoder::new(&RunInfo::new(stack, Operation::Update, Timestamp::now()), scrubber.clone(), false)
}

fn step(name: &str, action: Action, input: Value) -> Arc<Step> {
    let urn = Urn::new("dev", "shop", "x:y:Z", name);
    let record =
        Resource { inputs: [("input".to_owned(), input)].into(), ..Resource::new(urn.clone()) };
    Arc::new(Step { new: Some(record.into()), ..Step::new(urn, action) })
}

fn add(encoder: &mut Encoder, event: Event) {
    encoder.record(LogRecord::new(0, Timestamp::now(), event));
}

fn text_of(frames: &[Frame]) -> String {
    frames.iter().map(|frame| decompress(&frame.bytes).unwrap()).collect()
}

fn decode(text: &str) -> Result<Vec<Event>> {
    let decoded = Decoder::default().take(Parsed::of(&Frame::of(text.as_bytes()).bytes)?)?;
    let events = decoded.into_iter().filter_map(|decoded| match decoded {
        Decoded::Record(record) => Some(record.event),
        _ => None,
    });
    Ok(events.collect())
}

fn digests(text: &str) -> Vec<String> {
    let asked = decode(text).unwrap().into_iter().filter_map(|event| match event {
        Event::Asked(request) => Some(request.digest),
        _ => None,
    });
    asked.collect()
}

#[test]
fn a_record_is_written_once_and_an_unchanged_one_without_its_values() {
    let mut encoder = encoder(&Scrubber::default());
    let created = step("created", Action::Create, "only once".into());
    add(&mut encoder, Event::Planned(created.clone()));
    add(&mut encoder, Event::Started { step: created.clone(), op: Op::Create });
    add(
        &mut encoder,
        Event::Finished { step: created.clone(), op: Op::Create, state: created.new.clone() },
    );
    add(&mut encoder, Event::Planned(step("same", Action::Same, "never".into())));
    let text = text_of(&encoder.take_frames());
    assert_eq!((text.matches("only once").count(), text.matches("never").count()), (1, 0));
    let Event::Finished { step, state, .. } = &decode(&text).unwrap()[2] else { panic!("{text}") };
    assert_eq!((step, state), (&created, &created.new));
}

#[test]
fn a_value_that_turns_out_to_be_a_secret_is_masked_at_the_end() {
    for secret in ["correct horse", "k3y55", "a \"quoted\" one"] {
        let scrubber = Scrubber::default();
        let mut encoder = encoder(&scrubber);
        let mut input = Value::from(secret);
        if secret.contains('"') {
            input = serde_json::json!({ "password": secret }).to_string().into();
        }
        add(&mut encoder, Event::Planned(step("a", Action::Create, input)));
        add(
            &mut encoder,
            Event::Diagnostic(Diagnostic::new(Severity::Info, None, format!("it is {secret}"))),
        );
        let mut frames = encoder.take_frames();

        scrubber.learn_text(secret);
        assert_eq!(encoder.remask(&mut frames), [1], "the frame without it stays as it is");
        let text = text_of(&frames);
        assert!(!["horse", "k3y55", "quoted"].iter().any(|part| text.contains(part)), "{text}");
        assert_eq!(decode(&text).unwrap().len(), 2);
    }
}

#[test]
fn so_is_one_that_is_only_in_a_message_a_key_or_an_id() {
    const SECRET: &str = "correct horse";
    let mut with_id = step("a", Action::Create, Value::Null);
    Arc::make_mut(Arc::make_mut(&mut with_id).new.as_mut().unwrap()).id = SECRET.into();
    for event in [
        Event::Error(crate::model::Error::other("no").with_hint(SECRET)),
        Event::Planned(step(
            "a",
            Action::Create,
            Value::Object([(SECRET.into(), Value::Null)].into()),
        )),
        Event::Planned(with_id),
    ] {
        let scrubber = Scrubber::default();
        let mut encoder = encoder(&scrubber);
        add(&mut encoder, event);
        let mut frames = encoder.take_frames();
        scrubber.learn_text(SECRET);
        encoder.remask(&mut frames);
        assert!(!text_of(&frames).contains("horse"));
    }
}

#[test]
fn a_value_too_deep_to_read_back_is_left_out_and_cannot_be_approved() {
    let mut encoder = encoder(&Scrubber::default());
    let deep = (0..200).fold(Value::Null, |inner, _| vec![inner].into());
    add(&mut encoder, Event::Planned(step("deep", Action::Create, deep)));
    assert!(encoder.digest().is_err());
    assert_eq!(decode(&text_of(&encoder.take_frames())).unwrap().len(), 1);
}

#[test]
fn a_digest_changes_with_anything_that_the_reviewer_is_shown() {
    let original = digests(GOLDEN);
    let tampered = digests(&GOLDEN.replacen("hello", "jello", 1));
    assert_eq!(original.len(), 2);
    assert!(original[0] != tampered[0] && original[1] != tampered[1]);
}

#[test]
fn a_torn_or_incomplete_log_is_an_error() {
    let frame = Frame::of(GOLDEN.as_bytes()).bytes;
    assert!(Parsed::of(&frame[..frame.len() - 1]).is_err());
    let without_records: String =
        GOLDEN.split_inclusive('\n').filter(|it| !it.starts_with("{\"resource\"")).collect();
    assert_eq!(decode(&without_records).unwrap_err().message(), "a line names one that is missing");
    let newer = decode(&GOLDEN.replacen("\"version\":1", "\"version\":2", 1)).unwrap_err();
    assert_eq!(newer.message(), "it has version 2, and this plumb reads 1");
}

#[test]
fn a_log_of_version_1_still_replays_and_its_answers_are_for_its_requests() {
    let mut run = RunState::default();
    let mut answered = Vec::new();
    for (number, event) in (0..).zip(decode(GOLDEN).unwrap()) {
        match &event {
            Event::Approved(_) => run = RunState::default(),
            Event::Answered(counted) => answered.push(counted.digest.clone()),
            _ => {}
        }
        run.apply(&LogRecord::new(number, Timestamp::UNIX_EPOCH, event));
    }
    assert_eq!(answered, digests(GOLDEN));
    let named = |name| run.steps().find(|it| it.step.urn().name() == name).unwrap();
    assert_eq!(named("notes").status, Status::Done);
    assert_eq!(named("extra").left_out, Some(NotApplied::Skipped));
    assert!(
        matches!(named("check").status, Status::Failed(..)) && named("check").decision.is_some()
    );
}
