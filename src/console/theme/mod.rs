//! How the console looks. Widgets ask for roles such as `diff.add`, never for colours.

mod file;
mod terminal;
pub mod text;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};

pub use terminal::{Colors, Terminal};

use crate::model::{Action, Op, Result};

const DEFAULT: &str = "dark";

/// Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Theme {
    roles: Arc<HashMap<String, Style>>,
    ascii: bool,
}

impl Default for Theme {
    fn default() -> Self {
        Self::bundled(DEFAULT)
    }
}

impl Theme {
    /// Loads `<user_dir>/<name>.toml`, or else the bundled theme of that name.
    pub fn load(name: Option<&str>, user_dir: Option<&Path>) -> Result<Self> {
        let roles = file::load(name.unwrap_or(DEFAULT), user_dir)?;
        Ok(Self { roles: Arc::new(roles), ascii: false })
    }

    fn bundled(name: &str) -> Self {
        Self::load(Some(name), None).expect("a test loads every bundled theme")
    }

    /// Every name that [`Self::load`] finds.
    pub fn names(user_dir: Option<&Path>) -> Vec<String> {
        let entries = user_dir.and_then(|dir| dir.read_dir().ok()).into_iter().flatten().flatten();
        let own = entries
            .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".toml")?.into()));
        let bundled = file::BUNDLED.iter().map(|(name, _)| (*name).to_owned());
        bundled.chain(own).collect::<BTreeSet<String>>().into_iter().collect()
    }

    /// The nearest that `terminal` can show.
    #[must_use]
    pub fn adapted(self, terminal: Terminal) -> Self {
        let roles = match terminal.colors {
            Colors::None => Self::bundled("mono").roles,
            Colors::Sixteen if self.needs_more_than_sixteen() => Self::bundled("ansi").roles,
            Colors::Indexed => {
                let reduce = |style: &Style| Style {
                    fg: style.fg.map(terminal::nearest_indexed),
                    bg: style.bg.map(terminal::nearest_indexed),
                    ..*style
                };
                Arc::new(self.roles.iter().map(|(role, s)| (role.clone(), reduce(s))).collect())
            }
            Colors::Sixteen | Colors::True => self.roles,
        };
        Self { roles, ascii: self.ascii || !terminal.unicode }
    }

    fn needs_more_than_sixteen(&self) -> bool {
        let mut colors = self.roles.values().flat_map(|style| [style.fg, style.bg]).flatten();
        colors.any(|color| matches!(color, Color::Rgb(..) | Color::Indexed(16..)))
    }

    #[must_use]
    pub fn with_ascii(self, ascii: bool) -> Self {
        Self { ascii, ..self }
    }

    /// The style of `role`, or of its longest dotted prefix that has one.
    pub fn style(&self, role: &str) -> Style {
        std::iter::successors(Some(role), |role| Some(role.rsplit_once('.')?.0))
            .find_map(|role| self.roles.get(role).copied())
            .unwrap_or_default()
    }

    pub fn action(&self, action: Action) -> Style {
        self.style(match action.op() {
            _ if action == Action::Amend => "op.update",
            Op::Create => "op.create",
            Op::Update => "op.update",
            Op::Replace => "op.replace",
            Op::Delete => "op.delete",
            Op::Import => "op.import",
            Op::Read | Op::Discard => "op.read",
            _ => "op.same",
        })
    }

    /// The last thing done to a frame: fills in the base colours, and in ASCII mode swaps the
    /// console's symbols for plain ones, so that no widget has to think of either.
    pub fn finish(&self, frame: &mut Buffer) {
        let base = self.style("base");
        for cell in &mut frame.content {
            if cell.fg == Color::Reset {
                cell.fg = base.fg.unwrap_or_default();
            }
            if cell.bg == Color::Reset {
                cell.bg = base.bg.unwrap_or_default();
            }
            if self.ascii
                && let Some(plain) = cell.symbol().chars().next().and_then(terminal::to_ascii)
            {
                cell.set_char(plain);
            }
        }
    }
}

#[cfg(test)]
mod tests;
