//! One stack against another.

use crate::automation::{Access, Stack};
use crate::blocking;
use crate::diff::{self, Difference, Side};
use crate::model::{Error, PropertyMap, Result, Scrubber, Snapshot};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Config first, then resources, then outputs.
    pub differences: Vec<Difference>,
    /// What could not be compared, and why.
    pub gaps: Vec<String>,
    /// Knows the secrets of both stacks.
    pub(crate) scrubber: Scrubber,
}

struct Read {
    name: String,
    state: Snapshot,
    config: Result<PropertyMap>,
    key_error: Option<Error>,
}

pub async fn compare(here: &Stack, there: &Stack) -> Result<Comparison> {
    let (here, there) = tokio::try_join!(read(here), read(there))?;
    Ok(blocking::run(move || of_both([here, there])).await)
}

/// Opens no environment, since that calls other services.
async fn read(stack: &Stack) -> Result<Read> {
    let sealed = stack.state().await?;
    let (state, mut key_error) = match stack.decrypt(sealed.clone()).await {
        Ok(state) => (state, None),
        Err(error) => (sealed, Some(error)),
    };
    let config = match stack.config(Access { decrypt: true, open: false }).await {
        Ok(config) => Ok(config),
        Err(error) => stack.config(Access::NOTHING).await.inspect(|_| key_error = Some(error)),
    };
    let config =
        config.map(|it| it.values().into_iter().map(|(key, value)| (key, value.0)).collect());
    Ok(Read { name: stack.name().to_owned(), state, config, key_error })
}

fn of_both(stacks: [Read; 2]) -> Comparison {
    let scrubber = Scrubber::default();
    let mut gaps = Vec::new();
    for Read { name, state, config, key_error } in &stacks {
        for record in &state.resources {
            scrubber.learn_record(record);
        }
        for value in config.iter().flat_map(PropertyMap::values) {
            scrubber.learn(value);
        }
        gaps.extend(
            key_error
                .iter()
                .map(|error| format!("the secrets of {name} are not compared: {error}")),
        );
    }
    let config_error = stacks.iter().find_map(|stack| stack.config.as_ref().err());
    gaps.extend(config_error.map(|error| format!("the config is not compared: {error}")));

    let nothing = PropertyMap::new();
    let [here, there] = stacks.each_ref().map(|stack| {
        let config = match &stack.config {
            Ok(config) if config_error.is_none() => config,
            _ => &nothing,
        };
        Side { name: &stack.name, state: &stack.state, config }
    });
    Comparison { differences: diff::stacks(here, there), gaps, scrubber }
}
