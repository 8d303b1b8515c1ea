//! Asks for one line of text.

use ratatui::layout::Rect;

use super::{Reply, dialog, room};
use crate::automation::Edit;
use crate::console::intent::Intent;
use crate::console::message::Effect;
use crate::console::state::Console;
use crate::console::widgets::{Canvas, Field, Prose};
use crate::model::{Error, ErrorKind, Urn};

pub struct Ask {
    title: String,
    body: Prose,
    purpose: Purpose,
    pub(super) field: Field,
}

enum Purpose {
    /// What to try again with it.
    Passphrase(Vec<Intent>),
    /// Typed twice, since nothing can check it: the stack, and the first typing.
    NewPassphrase(String, Option<String>),
    StackName,
    Rename(Urn),
    ImportId(Urn),
}

impl Ask {
    fn new(title: &str, body: &str, purpose: Purpose, field: Field) -> Self {
        Self { title: title.to_owned(), body: Prose::of(body, "text"), purpose, field }
    }

    pub fn passphrase(error: &Error, retry: Intent) -> Self {
        if let Intent::CreateStack(name) = retry {
            let body = "Choose the passphrase that will encrypt the new stack's secrets.";
            return Self::new(
                "Passphrase",
                body,
                Purpose::NewPassphrase(name, None),
                Field::masked(),
            );
        }
        let body = "This needs the passphrase of the stack's secrets. It is kept in memory until \
                    the console closes.";
        let mut ask =
            Self::new("Passphrase", body, Purpose::Passphrase(vec![retry]), Field::masked());
        if error.kind() == ErrorKind::PassphraseWrong {
            ask.body = Prose::of("✗ That passphrase does not open this stack's secrets.", "error");
        }
        ask
    }

    pub fn stack_name() -> Self {
        let body = "A name such as dev or prod: letters, digits, hyphens, underscores and dots.";
        Self::new("New stack", body, Purpose::StackName, Field::default())
    }

    pub fn new_name(urn: Urn) -> Self {
        let body = "The new name in the state. Give it the same name in the program, or the next \
                    update will replace it.";
        let (title, field) = (format!("Rename {}", urn.name()), Field::holding(urn.name()));
        Self::new(&title, body, Purpose::Rename(urn), field)
    }

    pub fn import_id(urn: Urn) -> Self {
        let body = "The ID that the cloud gave the object. A refresh that adopts it is previewed \
                    before anything is written.";
        Self::new(&format!("Import {}", urn.name()), body, Purpose::ImportId(urn), Field::default())
    }

    pub(super) fn retries(&mut self) -> Option<&mut Vec<Intent>> {
        if let Purpose::Passphrase(retries) = &mut self.purpose { Some(retries) } else { None }
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, screen: Rect) {
        let (width, tallest) = room(screen, 64);
        let height = self.body.height(width, tallest.saturating_sub(2));
        let keys = [("enter".into(), "go on"), ("esc".into(), "back")];
        let area = dialog(canvas, screen, &self.title, (width, height + 2), &keys);
        self.body.draw(canvas, area, 0);
        self.field.draw(canvas, Rect { y: area.bottom() - 1, height: 1, ..area }, "› ");
    }
}

impl Console {
    pub(super) fn answer(&mut self, ask: &mut Ask) -> Reply {
        let typed = ask.field.text().to_owned();
        let word = typed.trim().to_owned();
        match &mut ask.purpose {
            Purpose::Passphrase(retries) => {
                self.ask(Effect::Passphrase(typed));
                if !retries.iter().any(|retry| matches!(retry, Intent::Decrypt)) {
                    self.load_stored();
                }
                retries.drain(..).for_each(|retry| self.carry_out(retry));
                Reply::Close
            }
            Purpose::NewPassphrase(name, first) if first.as_ref() == Some(&typed) => {
                self.ask(Effect::Passphrase(typed));
                Reply::Answer(Intent::CreateStack(name.clone()))
            }
            Purpose::NewPassphrase(_, first) => {
                *first = first.take().xor(Some(typed));
                ask.field = Field::masked();
                ask.body = match first {
                    Some(_) => Prose::of("Type it once more.", "text"),
                    None => Prose::of("✗ The two differ. Choose the passphrase again.", "error"),
                };
                Reply::Stay
            }
            _ if word.is_empty() => Reply::Stay,
            Purpose::StackName => Reply::Answer(Intent::CreateStack(word)),
            Purpose::Rename(urn) => {
                Reply::Answer(Intent::PreviewEdit(Edit::Rename { urn: urn.clone(), name: word }))
            }
            Purpose::ImportId(urn) => {
                self.import_pending(urn.clone(), word);
                Reply::Close
            }
        }
    }
}
