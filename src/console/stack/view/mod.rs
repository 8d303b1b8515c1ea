//! What a view is, and what it is given to work with.

mod context;
mod layout;
mod scene;
mod shared;

use ratatui::layout::{Position, Rect};

pub use self::context::{Action, Context, Env, Notice, Output};
pub use self::layout::{Focus, Pane, Panes, WIDE, columns, rows};
pub use self::scene::Scene;
pub use self::shared::{Shared, Source, StackInfo};
use crate::console::input::command::{Command, Motion, Scope};
use crate::console::intent::Intent;
use crate::console::message::ViewMessage;
use crate::console::panes::diff::Subject;
use crate::console::widgets::{Canvas, List};
use crate::model::Urn;

/// One tab of a stack's screen. It owns its state, and reaches all else through its [`Context`].
///
/// The first three methods make a view: a list, and the selected row's values beside it. The
/// screen gives it moving, filtering, marking, zooming, revealing and copying.
pub trait View {
    /// The list that the keys move in while `pane` has the focus.
    fn list(&mut self, pane: Pane) -> &mut List;

    /// Brings its lists up to date before a key or a frame. Returns the values to show.
    fn refresh(&mut self, cx: &mut Context) -> Subject;

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes);

    /// The keymap's scopes that apply now, beside those of every view.
    fn scopes(&self, _stack: &Shared, _focus: Focus) -> Vec<Scope> {
        Vec::new()
    }

    /// Gets each command before the screen does, but [`Command::Back`] only once there is no
    /// range, zoom or filter left to drop.
    fn command(&mut self, _command: Command, _cx: &mut Context) -> Handled {
        Handled::No
    }

    /// Gets the answers to dialogs, and what other views ask for, even while it is out of sight.
    fn carry_out(&mut self, _intent: &Intent, _cx: &mut Context) {}

    fn receive(&mut self, _message: &ViewMessage, _cx: &mut Context) {}

    fn go(&mut self, pane: Pane, motion: Motion) {
        self.list(pane).go(motion);
    }

    fn click(&mut self, pane: Pane, at: Position) {
        self.list(pane).click(at);
    }

    /// What `copy` takes from the list.
    fn selected_urn<'v>(&'v self, _stack: &'v Shared) -> Option<&'v Urn> {
        None
    }

    /// Where the resources that it shows come from.
    fn source<'v>(&'v self, stack: &'v Shared) -> Source<'v> {
        Source::State(&stack.stored)
    }

    /// In the order that the focus goes round.
    fn panes(&self) -> &'static [Pane] {
        &[Pane::List, Pane::Detail]
    }

    /// Not asked while one pane has the whole screen.
    fn arrange(&self, body: Rect, focus: Pane) -> Panes {
        Panes::list_and_detail(body, focus)
    }

    /// The rows of `area` that it needs above its panes.
    fn banner_height(&self, _area: Rect) -> u16 {
        1
    }

    /// The theme's role for its tab while another view is open. `None` hides the tab.
    fn tab_role(&self, _stack: &Shared) -> Option<&'static str> {
        Some("tab")
    }

    /// Whether its values are compared, rather than listed.
    fn shows_diffs(&self) -> bool {
        false
    }

    /// Whether it shows a spinner, and so is drawn again with no message.
    fn is_busy(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handled {
    Yes,
    No,
}
