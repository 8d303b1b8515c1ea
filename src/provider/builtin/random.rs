//! Random values. They are drawn once, from the system's generator, and then live in the state.

use async_trait::async_trait;
use ring::rand::{SecureRandom, SystemRandom};
use uuid::Uuid;

use super::inputs::{Inputs, failure};
use super::{Builtin, ResourceType, as_recorded};
use crate::model::{Error, PropertyMap, Result, Value};
use crate::provider::{
    CheckFailure, CreateRequest, DeleteRequest, Live, ReadRequest, UpdateRequest,
};

const LONGEST: i64 = 4096;

/// The input that turns each class on or off, its default, and its characters. The punctuation
/// needs no escape in a URL, JSON or a quoted shell word.
const CLASSES: [(&str, bool, &[u8]); 4] = [
    ("lower", true, b"abcdefghijklmnopqrstuvwxyz"),
    ("upper", true, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    ("numeric", true, b"0123456789"),
    ("special", false, b"-._~"),
];

pub enum Random {
    Id,
    Integer,
    Password,
    String,
    Uuid,
}

#[async_trait]
impl ResourceType for Random {
    fn validate(&self, inputs: Inputs<'_>) -> Option<CheckFailure> {
        let is_beyond =
            |name: &&str| inputs.integer(name).is_some_and(|it| !(1..=LONGEST).contains(&it));
        if let Some(name) = ["length", "byteLength"].into_iter().find(is_beyond) {
            return Some(failure(name, &format!("must be from 1 to {LONGEST}")));
        }
        if inputs.integer("min").zip(inputs.integer("max")).is_some_and(|(min, max)| min > max) {
            return Some(failure("min", "is greater than `max`"));
        }
        let may_be_on = |(name, default, _): &(&str, bool, _)| {
            inputs.reveal(name).map_or(*default, |given| given.as_bool() != Some(false))
        };
        if !CLASSES.iter().any(may_be_on) {
            return Some(failure("", "every class of characters is off"));
        }
        None
    }

    /// Only the secrecy of an input has changed, since any other change replaces.
    fn predict_update(&self, request: &UpdateRequest<'_>) -> PropertyMap {
        with_result(request.old_outputs.get("result").cloned().unwrap_or_default())
    }

    async fn create(&self, _: &Builtin, request: CreateRequest<'_>) -> Result<Live> {
        let inputs = Inputs(request.inputs);
        let number = |name| inputs.integer(name).unwrap_or_default();
        let result: Value = match self {
            Self::Id => {
                let mut bytes = vec![0; number("byteLength") as usize];
                fill(&mut bytes)?;
                hex::encode(bytes).into()
            }
            Self::Integer => {
                let offset = below(number("max").abs_diff(number("min")) + 1)?;
                ((number("min") + offset.cast_signed()) as f64).into()
            }
            Self::Password => Value::secret(draw_text(inputs)?),
            Self::String => draw_text(inputs)?.into(),
            Self::Uuid => Uuid::new_v4().to_string().into(),
        };
        // An ID is stored in plain text.
        let id = result.as_str().map_or_else(|| Uuid::new_v4().to_string(), str::to_owned);
        Ok(inputs.live(id, with_result(result)))
    }

    async fn read(&self, _: &Builtin, request: ReadRequest<'_>) -> Result<Option<Live>> {
        if let Some(recorded) = as_recorded(&request) {
            return Ok(Some(recorded));
        }
        let id = request.id;
        let sized = |name: &str, size: usize| [(name.to_owned(), (size as f64).into())].into();
        let inputs: PropertyMap = match self {
            Self::Id if hex::decode(id).is_ok() => sized("byteLength", id.len() / 2),
            Self::String => sized("length", id.chars().count()),
            Self::Uuid if Uuid::try_parse(id).is_ok() => PropertyMap::new(),
            Self::Id | Self::Uuid => return Ok(None),
            Self::Integer | Self::Password => {
                return Err(Error::other("a random integer or password cannot be imported"));
            }
        };
        let live = Inputs(&inputs).live(id, with_result(id.into()));
        Ok(Some(Live { inputs: Some(inputs), ..live }))
    }

    async fn update(&self, _: &Builtin, request: UpdateRequest<'_>) -> Result<Live> {
        Ok(Inputs(request.news).live(request.id, self.predict_update(&request)))
    }

    async fn delete(&self, _: &Builtin, _: DeleteRequest<'_>) -> Result<()> {
        Ok(())
    }
}

fn with_result(result: Value) -> PropertyMap {
    [("result".to_owned(), result)].into()
}

/// Has a character of each class, if it is long enough. Drawing again until it does favours no
/// string over another.
fn draw_text(inputs: Inputs<'_>) -> Result<String> {
    let length = inputs.integer("length").unwrap_or_default() as usize;
    let chosen = CLASSES.iter().filter(|(name, default, _)| inputs.flag(name).unwrap_or(*default));
    let classes = Vec::from_iter(chosen.map(|(.., characters)| *characters));
    let alphabet = classes.concat();
    loop {
        let draw = |_| Ok(char::from(alphabet[below(alphabet.len() as u64)? as usize]));
        let text = (0..length).map(draw).collect::<Result<String>>()?;
        let is_used = |class: &&[u8]| text.bytes().any(|byte| class.contains(&byte));
        if length < classes.len() || classes.iter().all(is_used) {
            return Ok(text);
        }
    }
}

/// Every number below `bound` is as likely: a draw from the uneven top of the range is repeated.
fn below(bound: u64) -> Result<u64> {
    loop {
        let mut bytes = [0; 8];
        fill(&mut bytes)?;
        let drawn = u64::from_ne_bytes(bytes);
        if drawn < u64::MAX - u64::MAX % bound {
            return Ok(drawn % bound);
        }
    }
}

fn fill(bytes: &mut [u8]) -> Result<()> {
    SystemRandom::new().fill(bytes).map_err(|_| Error::other("the system gives no random numbers"))
}
