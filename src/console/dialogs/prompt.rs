//! Asks for one line of text.

use ratatui::layout::Rect;

use super::{Reply, draw_frame, room};
use crate::console::intent::Intent;
use crate::console::widgets::{Canvas, Field, Prose};
use crate::model::{Error, ErrorKind};

pub struct Prompt {
    title: String,
    body: Prose,
    purpose: Purpose,
    pub(super) field: Field,
}

enum Purpose {
    /// Makes the answer from what was typed.
    Text(Box<dyn Fn(String) -> Intent + Send>),
    /// The same for text that is not shown, and whose spaces count.
    Secret(Box<dyn Fn(String) -> Intent + Send>),
    /// With what to try again.
    Passphrase(Vec<Intent>),
    /// Typed twice, since nothing can check it.
    NewPassphrase { stack: String, first: Option<String> },
}

impl Prompt {
    /// `answer` gets the text without the space around it, and never an empty one.
    pub fn new(
        title: impl Into<String>,
        body: &str,
        answer: impl Fn(String) -> Intent + Send + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            body: Prose::of(body, "text"),
            purpose: Purpose::Text(Box::new(answer)),
            field: Field::default(),
        }
    }

    pub fn secret(
        title: impl Into<String>,
        body: &str,
        answer: impl Fn(String) -> Intent + Send + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            body: Prose::of(body, "text"),
            purpose: Purpose::Secret(Box::new(answer)),
            field: Field::for_secret(),
        }
    }

    /// Names the stack that the answer is for.
    pub fn name_stack(&mut self, mut stack: Prose) {
        if matches!(self.purpose, Purpose::Text(_) | Purpose::Secret(_)) {
            stack.append_apart(std::mem::take(&mut self.body));
            self.body = stack;
        }
    }

    #[must_use]
    pub fn starting_with(self, text: &str) -> Self {
        Self { field: Field::holding(text), ..self }
    }

    #[must_use]
    pub fn titled(self, title: String) -> Self {
        Self { title, ..self }
    }

    pub fn passphrase(error: &Error, retry: Intent) -> Self {
        let body = if matches!(retry, Intent::CreateStack(_)) {
            Prose::of("Choose the passphrase that will encrypt the new stack's secrets.", "text")
        } else if error.kind() == ErrorKind::PassphraseWrong {
            Prose::of("✗ That passphrase does not open this stack's secrets.", "error")
        } else {
            let need = "This needs the passphrase of the stack's secrets. It is kept in memory \
                        until the console closes.";
            Prose::of(need, "text")
        };
        let purpose = match retry {
            Intent::CreateStack(stack) => Purpose::NewPassphrase { stack, first: None },
            retry => Purpose::Passphrase(vec![retry]),
        };
        Self { title: "Passphrase".into(), body, purpose, field: Field::masked() }
    }

    pub(super) fn retries(&mut self) -> Option<&mut Vec<Intent>> {
        match &mut self.purpose {
            Purpose::Passphrase(retries) => Some(retries),
            _ => None,
        }
    }

    pub(super) fn answer(&mut self) -> Reply {
        let typed = self.field.text().to_owned();
        match &mut self.purpose {
            Purpose::Text(_) if typed.trim().is_empty() => Reply::Stay,
            Purpose::Text(answer) => Reply::Answer(answer(typed.trim().to_owned())),
            Purpose::Secret(_) if typed.is_empty() => Reply::Stay,
            Purpose::Secret(answer) => Reply::Answer(answer(typed)),
            Purpose::Passphrase(retries) => {
                // Whatever needed it, the state can be decrypted now too.
                if !retries.iter().any(|retry| matches!(retry, Intent::DecryptState)) {
                    retries.insert(0, Intent::LoadState);
                }
                Reply::Answer(Intent::Passphrase(typed, std::mem::take(retries)))
            }
            Purpose::NewPassphrase { stack, first } => {
                match first.take() {
                    Some(earlier) if earlier == typed => {
                        let create = Intent::CreateStack(stack.clone());
                        return Reply::Answer(Intent::Passphrase(typed, vec![create]));
                    }
                    Some(_) => {
                        let again = "✗ The two differ. Choose the passphrase again.";
                        self.body = Prose::of(again, "error");
                    }
                    None => {
                        *first = Some(typed);
                        self.body = Prose::of("Type it once more.", "text");
                    }
                }
                self.field = Field::masked();
                Reply::Stay
            }
        }
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, screen: Rect) {
        let (width, tallest) = room(screen, 64);
        let height = self.body.height(width, tallest.saturating_sub(2));
        let keys = [("enter".into(), "go on"), ("esc".into(), "back")];
        let area = draw_frame(canvas, screen, &self.title, (width, height + 2), &keys);
        self.body.draw(canvas, area, 0);
        self.field.draw(canvas, Rect { y: area.bottom() - 1, height: 1, ..area }, "› ");
    }
}
