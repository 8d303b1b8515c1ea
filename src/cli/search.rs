//! `plumb search`.

use clap::Args;
use serde_json::{Value as Json, json};

use super::context::{Context, JsonFlag};
use super::{output, report};
use crate::automation::Hit;
use crate::model::{Error, Result};

#[derive(Args)]
pub(super) struct SearchArgs {
    /// A part of a name, type, ID or value, in any case
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    json: JsonFlag,
}

impl SearchArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let search = context.silent_workspace().await?.search(&self.text).await?;
        if self.json.is_set() {
            output::json(&search.hits.iter().map(as_json).collect::<Vec<_>>())?;
        } else if search.hits.is_empty() {
            output::note("Nothing matches. Secrets are not searched.");
        } else {
            let rows: Vec<_> = search.hits.iter().flat_map(as_rows).collect();
            output::table(["STACK", "NAME", "TYPE", "WHERE", "VALUE"], &rows)?;
        }
        for (stack, error) in &search.failures {
            output::warn(format_args!("{stack}: {error}"));
        }
        match search.failures.len() {
            0 => Ok(()),
            count => Err(Error::other(format!(
                "{} could not be searched",
                report::counted(count, "stack")
            ))),
        }
    }
}

fn as_rows(hit: &Hit) -> impl Iterator<Item = [String; 5]> {
    hit.matches.iter().map(|found| {
        [
            format!("{}/{}", hit.stack.project, hit.stack.stack),
            hit.urn.name().to_owned(),
            hit.urn.type_token().to_owned(),
            found.place.clone(),
            found.excerpt.clone(),
        ]
    })
}

fn as_json(hit: &Hit) -> Json {
    let matches = hit.matches.iter().map(|it| json!({ "path": it.place, "value": it.excerpt }));
    json!({
        "stack": hit.stack.to_string(),
        "urn": hit.urn.as_str(),
        "type": hit.urn.type_token(),
        "name": hit.urn.name(),
        "id": hit.id,
        "matches": matches.collect::<Vec<_>>(),
    })
}
