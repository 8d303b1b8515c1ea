//! `plumb env get` and `open`

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};

use crate::automation::{Access, EnvironmentValues, Workspace};
use crate::cli::output;
use crate::model::{Error, ErrorKind, PropertyPath, Result};
use crate::yaml;

#[derive(Args)]
pub(in crate::cli) struct GetArgs {
    environment: String,
    /// Only the value at this place
    path: Option<PropertyPath>,
    /// Print the stored YAML instead of the values
    #[arg(long, conflicts_with_all = ["path", "value", "show_secrets"])]
    definition: bool,
    /// How to print the values
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    value: Format,
    /// Decrypt the environment's own secrets and show them
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Args)]
pub(in crate::cli) struct OpenArgs {
    environment: String,
    /// Only the value at this place
    path: Option<PropertyPath>,
    /// How to print the values
    #[arg(short, long, default_value = "json")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Json,
    Yaml,
    String,
    Dotenv,
    Shell,
}

impl GetArgs {
    pub(super) async fn run(self, workspace: &Workspace) -> Result<()> {
        let environment = workspace.environment(&self.environment);
        if self.definition {
            return print_text(&environment.definition().await?);
        }
        let values =
            environment.evaluate(Access { decrypt: self.show_secrets, open: false }).await?;
        self.value.print(&values, self.path, EnvironmentValues::variables)
    }
}

impl OpenArgs {
    pub(super) async fn run(self, workspace: &Workspace) -> Result<()> {
        let values = workspace.environment(&self.environment).evaluate(Access::EVERYTHING).await?;
        self.format.print(&values, self.path, |values| Ok(values.opened.export()?.keep_files()))
    }
}

impl Format {
    fn print(
        self,
        values: &EnvironmentValues,
        path: Option<PropertyPath>,
        variables: fn(&EnvironmentValues) -> Result<BTreeMap<String, String>>,
    ) -> Result<()> {
        match (self, path) {
            (Self::Json, path) => output::json(&values.json(&path.unwrap_or_default())?),
            (Self::Yaml, path) => print_text(&yaml::emit(&values.json(&path.unwrap_or_default())?)),
            (Self::String, path) => print_text(&values.text(&path.unwrap_or_default())?),
            (_, Some(_)) => Err(Error::new(ErrorKind::Usage, "this format does not take a path")),
            (_, None) => {
                let variables = variables(values)?;
                let lines = variables.iter().map(|(name, value)| self.assignment(name, value));
                print_text(&lines.collect::<Result<String>>()?)
            }
        }
    }

    /// Whoever evaluates this in a shell gets the value, and runs nothing in it.
    fn assignment(self, name: &str, value: &str) -> Result<String> {
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Error::other(format!("a shell cannot have a variable {name:?}")));
        }
        if self == Self::Shell {
            return Ok(format!("export {name}='{}'\n", value.replace('\'', r"'\''")));
        }
        if !value.contains(['\'', '\n', '\r', '\\']) {
            return Ok(format!("{name}='{value}'\n"));
        }
        let mut escaped = value.to_owned();
        for special in ['\\', '"', '$', '`'] {
            escaped = escaped.replace(special, &format!("\\{special}"));
        }
        Ok(format!("{name}=\"{}\"\n", escaped.replace('\n', "\\n").replace('\r', "\\r")))
    }
}

fn print_text(text: &str) -> Result<()> {
    output::value(text.strip_suffix('\n').unwrap_or(text))
}
