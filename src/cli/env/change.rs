//! `plumb env init`, `set` and `edit`

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::automation::Workspace;
use crate::automation::looks_like_a_secret;
use crate::blocking;
use crate::cli::config::ValueInput;
use crate::cli::context::Context;
use crate::cli::editor::Draft;
use crate::cli::output;
use crate::environment::parse_given;
use crate::input::{self, Limit};
use crate::model::{Context as _, Error, ErrorKind, PropertyPath, Result};

#[derive(Args)]
pub(in crate::cli) struct InitArgs {
    /// <project>/<name>
    environment: String,
    /// Read the definition from this file, or from stdin for `-`
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// The URL of a key service for its secrets [default: the passphrase]
    #[arg(long, value_name = "URL")]
    secrets_provider: Option<String>,
}

#[derive(Args)]
pub(in crate::cli) struct SetArgs {
    environment: String,
    /// A place under `values`, such as pulumiConfig.size; or imports[0]
    path: PropertyPath,
    /// Text, or one line of YAML; if it is left out, it comes from stdin or a prompt
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Read the value from this file, or from stdin for `-`
    #[arg(short, long, conflicts_with = "value")]
    file: Option<PathBuf>,
    /// Encrypt the value, which is then a string
    #[arg(long)]
    secret: bool,
    /// Store the value unencrypted, although it looks like a secret
    #[arg(long, conflicts_with = "secret")]
    plaintext: bool,
    /// Take the value for a string instead of YAML
    #[arg(long)]
    string: bool,
    /// Take the value for YAML, as that of a .yaml, .yml or .json file is
    #[arg(long, conflicts_with_all = ["secret", "string"])]
    yaml: bool,
}

#[derive(Args)]
pub(in crate::cli) struct EditArgs {
    environment: String,
    /// Replace the definition with this file, or with stdin for `-`
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// The editor's command [default: $VISUAL, $EDITOR or vi]
    #[arg(long, conflicts_with = "file")]
    editor: Option<String>,
}

impl InitArgs {
    pub(super) async fn run(self, workspace: &Workspace) -> Result<()> {
        let yaml = match &self.file {
            Some(file) => read_file(file).await?,
            None => "values: {}\n".to_owned(),
        };
        workspace
            .environment(&self.environment)
            .create(&yaml, self.secrets_provider.as_deref())
            .await?;
        output::note(format_args!("Created the environment {}", self.environment));
        Ok(())
    }
}

impl SetArgs {
    pub(super) async fn run(self, context: &Context, workspace: &Workspace) -> Result<()> {
        let text = match (self.value, &self.file) {
            (Some(value), _) => value,
            (None, Some(file)) => read_file(file).await?,
            (None, None) => {
                ValueInput { is_secret: self.secret, keep_newline: false }.read(context).await?
            }
        };
        let value = if self.secret {
            json!({"fn::secret": text})
        } else if self.string || text.is_empty() {
            text.into()
        } else {
            let ending = self.file.as_deref().and_then(Path::extension).unwrap_or_default();
            let is_yaml = self.yaml || ["yaml", "yml", "json"].iter().any(|it| ending == *it);
            // The newline that ends a file of one line is no part of the value.
            let is_one_line_file = self.file.is_some() && text.lines().count() == 1;
            let text = if is_one_line_file { text.trim_end_matches(['\r', '\n']) } else { &text };
            parse_given(text, is_yaml).context(format_args!("cannot set {}", self.path))?
        };
        let is_suspect = |text| looks_like_a_secret(&self.path.to_string(), text);
        if !self.plaintext && value.as_str().is_some_and(is_suspect) {
            return Err(Error::other(format!("the value for {} looks like a secret", self.path))
                .with_hint("add --secret to encrypt it, or --plaintext to store it as it is"));
        }
        workspace.environment(&self.environment).set(&self.path, &value).await
    }
}

impl EditArgs {
    pub(super) async fn run(self, context: &Context, workspace: &Workspace) -> Result<()> {
        let environment = workspace.environment(&self.environment);
        let previous = environment.definition().await?;
        if let Some(file) = &self.file {
            return environment.replace(&previous, &read_file(file).await?).await;
        }
        if self.editor.is_none() && !context.is_interactive() {
            let error = Error::new(ErrorKind::Usage, "there is no terminal to open an editor on");
            return Err(error.with_hint("pass the new definition with --file"));
        }
        let draft = Draft::new(&previous, ".yaml")?;
        draft.edit(self.editor).await?;
        let stored = async { environment.replace(&previous, &draft.text()?).await }.await;
        stored.inspect_err(|_| draft.keep("pass it to --file"))
    }
}

async fn read_file(path: &Path) -> Result<String> {
    if path == Path::new("-") {
        return blocking::run(|| input::read_stdin_text(Limit::WRITTEN)).await;
    }
    input::read_text(path, Limit::WRITTEN)
}
