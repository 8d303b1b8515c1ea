//! The screens of an estate's members, by their places in it.

use indexmap::IndexMap;

use crate::automation::Estate;
use crate::console::message::StackId;
use crate::console::stack::review::Member;
use crate::console::stack::{Env, StackScreen};

pub type Screens = IndexMap<StackId, StackScreen>;

pub struct Members<'m> {
    pub estate: &'m Estate,
    pub ids: &'m [Option<StackId>],
    pub screens: &'m Screens,
    pub env: Env<'m>,
}

impl<'m> Members<'m> {
    pub fn screen(&self, member: usize) -> Option<&'m StackScreen> {
        self.screens.get(&self.ids[member]?)
    }

    pub fn get(&self, member: usize) -> Option<Member<'m>> {
        Some(self.screen(member)?.as_member(self.env))
    }

    pub fn all(&self) -> impl Iterator<Item = (usize, Member<'m>)> {
        (0..self.ids.len()).filter_map(|member| Some((member, self.get(member)?)))
    }

    pub fn name(&self, member: usize) -> String {
        self.estate.members()[member].name()
    }

    pub fn is_applying(&self) -> bool {
        self.screens.values().any(|screen| screen.review().is_applying())
    }
}
