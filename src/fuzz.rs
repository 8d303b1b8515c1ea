//! What `fuzz/run` gives libFuzzer to call. Nothing may panic, and what parses must read back the
//! same once it is written.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::Arc;

use crate::asset::sha256;
use crate::model::{LogRecord, PropertyPath, ProviderRef, Resource, RunState, Snapshot, Urn};
use crate::provider::terraform::values::{Datum, Type};
use crate::runtime::yaml::interpolation::{self, Part};
use crate::store::journal::{Fold, Journal, record};
use crate::{store, yaml};

pub struct Target {
    pub name: &'static str,
    /// `None` if the input was refused.
    pub run: fn(&[u8]) -> Option<()>,
    /// Each is accepted.
    pub seeds: &'static [&'static [u8]],
}

pub const TARGETS: &[Target] = &[
    Target {
        name: "urn",
        run: urn,
        seeds: &[
            b"urn:pulumi:dev::shop::a:b:C$d:e:F::name",
            b"urn:pulumi:dev::shop::pulumi:providers:aws::default::id",
        ],
    },
    Target { name: "path", run: reads_back::<PropertyPath>, seeds: &[br#"a.b[0]["c.\"d"][*].*"#] },
    Target { name: "interpolation", run: interpolated, seeds: &[br#"$$5 ${a.b[0]["c}"]} $"#] },
    Target {
        name: "terraform-msgpack",
        run: terraform_msgpack,
        seeds: &[
            b"\x92\xc4\x11[\"list\",\"number\"]\x93\x05\xa31e3\xd4\0\0",
            b"\x92\xc4\x11[\"map\",\"dynamic\"]\x81\xa1a\x92\xc4\x06\"bool\"\xc3",
        ],
    },
    Target {
        name: "terraform-json",
        run: terraform_json,
        seeds: &[
            br#"{"type":["object",{"a":["set","number"],"b":"bool"}],"value":{"a":[1.5,"2e30"]}}"#,
            br#"{"type":["tuple",["dynamic"]],"value":[{"type":["map","string"],"value":{"a":"b"}}]}"#,
        ],
    },
    Target {
        name: "journal",
        run: journal,
        seeds: &[br#"{"start":{"extends":"","update":{"kind":"update","startTime":1,"message":"","environment":{},"config":{},"version":0,"result":"in-progress","endTime":0}}}
{"checkpoint":{"hash":"stored","layout":{"instances":[[0,[]],[1,[0]]],"operations":[]}}}
{"steps":[[{"begin":[0,{"resource":{"urn":"urn:pulumi:d::p::a:b:C::c","type":"a:b:C"},"type":"creating"}]}]]}
{"steps":[[{"end":0},{"put":[2,{"record":{"urn":"urn:pulumi:d::p::a:b:C::c","custom":true,"id":"1","type":"a:b:C","inputs":{"a":[1.5,null]}},"uses":[0]}]}],[{"remove":1}]]}
{"end":{"hash":"last"}}"#],
    },
    Target {
        name: "run-log",
        run: run_log,
        seeds: &[br#"{"began":{"operation":"update","preview":false,"config":{"a":"b"}}}
{"planned":{"key":{"urn":"urn:pulumi:d::p::a:b:C::c"},"action":"create","new":{"urn":"urn:pulumi:d::p::a:b:C::c","type":"a:b:C"},"changes":[],"condemns":[],"providerSettings":{}}}
{"started":{"op":"create","step":{"key":{"urn":"urn:pulumi:d::p::a:b:C::c"},"action":"create","changes":[],"condemns":[],"providerSettings":{}}}}
{"outputs":{"urn":"urn:pulumi:d::p::a:b:C::c","old":{},"new":{"a":[1.5,null]}}}
{"diagnostic":{"severity":"error","message":"no","ephemeral":false,"isCause":true}}
{"withdrawn":{"urn":"urn:pulumi:d::p::a:b:C::c"}}
{"wait":{"label":"a","done":false}}
"locked""#],
},
Target { name: "yaml",
        run: edited_yaml,
        seeds: &[
            b"a: &k [1, 'x'] # c\nb:\n  - *k\n  - c: |\n      text\n\0a: [1]\nb: [{c: \"d\\ne\"}]\nf: ~",
            b"{\"a\": 0x1F, <<: {b: !!str 1.10}}\r\n\0{a: 31, c: [true]}",
        ],
    },
];

fn reads_back<T: FromStr + Display + PartialEq + Debug>(input: &[u8]) -> Option<()> {
    let parsed: T = str::from_utf8(input).ok()?.parse().ok()?;
    assert_eq!(parsed.to_string().parse().ok(), Some(parsed));
    Some(())
}

fn urn(input: &[u8]) -> Option<()> {
    reads_back::<ProviderRef>(input);
    let urn: Urn = str::from_utf8(input).ok()?.parse().ok()?;
    assert!(urn.qualified_type().ends_with(urn.type_token()));
    assert_eq!(Urn::new(urn.stack(), urn.project(), urn.qualified_type(), urn.name()), urn);
    reads_back::<Urn>(input)
}

fn interpolated(input: &[u8]) -> Option<()> {
    let parts = interpolation::parse(str::from_utf8(input).ok()?).ok()?;
    let written = parts.iter().map(|part| match part {
        Part::Text(text) => text.replace('$', "$$"),
        Part::Access(access) => access.to_string(),
    });
    assert_eq!(interpolation::parse(&written.collect::<String>()), Ok(parts));
    Some(())
}

/// A dynamic value carries its type, so the input chooses that too.
fn terraform_msgpack(input: &[u8]) -> Option<()> {
    let datum = Datum::from_msgpack(input, &Type::Dynamic).ok()?;
    assert!(Datum::from_msgpack(&datum.to_msgpack(), &Type::Dynamic) == Ok(datum));
    Some(())
}

fn terraform_json(input: &[u8]) -> Option<()> {
    let read = |text: &str| Datum::from_json(&yaml::parse_json(text).ok()?, &Type::Dynamic).ok();
    let datum = read(str::from_utf8(input).ok()?)?;
    assert!(read(&datum.to_json().to_string()) == Some(datum));
    Some(())
}

/// Each line is a record's JSON, and is given its number and a valid checksum.
fn journal(input: &[u8]) -> Option<()> {
    let mut segment = String::new();
    for (number, json) in (1..).zip(str::from_utf8(input).ok()?.lines()) {
        let body = format!("v1 {number} {json}");
        let line = format!("{:.16} {body}\n", sha256(body.as_bytes()).ok()?);
        let read = record::decode(line.as_bytes()).ok()??;
        if let Ok(written) = record::encode(number, &read.entry) {
            assert_eq!(record::decode(written.as_bytes()), Ok(Some(read)));
        }
        segment.push_str(&line);
    }
    let journal = Journal::parse([("run.1.journal".to_owned(), segment.into())]).ok()?;
    let resources =
        ["a", "b"].map(|name| Arc::new(Resource::new(Urn::new("d", "p", "a:b:C", name))));
    let checkpoint = Snapshot { resources: resources.into(), ..Snapshot::default() };
    journal.records();
    journal.created();
    journal.replay(checkpoint.clone());
    let Fold::Extended(state) = journal.fold("stored", &checkpoint).ok()? else { return None };
    let exported = store::export(&state).ok()?;
    assert_eq!(store::import(exported.as_bytes()).map(|it| it.resources), Ok(state.resources));
    Some(())
}

/// Each line is an event's JSON.
fn run_log(input: &[u8]) -> Option<()> {
    let mut state = RunState::default();
    for (number, event) in str::from_utf8(input).ok()?.lines().enumerate() {
        let json = format!(r#"{{"number":{number},"at":"2026-01-01T00:00:00Z","event":{event}}}"#);
        let record: LogRecord = serde_json::from_str(&json).ok()?;
        state.apply(&record);
        // An open secret is refused.
        if let Ok(written) = serde_json::to_string(&record) {
            let again = serde_json::from_str::<LogRecord>(&written)
                .and_then(|it| serde_json::to_string(&it));
            assert_eq!(again.ok(), Some(written));
        }
    }
    Some(())
}

/// Two documents with a NUL between them. The first is edited to say what the second says.
fn edited_yaml(input: &[u8]) -> Option<()> {
    let (text, wanted) = str::from_utf8(input).ok()?.split_once('\0')?;
    let read = |text: &str| yaml::parse(text).map(|root| root.to_json()).ok();
    let wanted = read(wanted)?;
    let edited = yaml::patch(text, &wanted).ok()?;
    assert_eq!(read(&edited), Some(wanted));
    Some(())
}

#[test]
fn each_target_accepts_its_seeds_and_survives_their_prefixes() {
    for Target { name, run, seeds } in TARGETS {
        for seed in *seeds {
            assert!(run(seed).is_some(), "{name}: {}", seed.escape_ascii());
            for end in 0..seed.len() {
                run(&seed[..end]);
            }
        }
    }
}
