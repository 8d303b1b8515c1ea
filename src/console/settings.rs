//! The user's `console.toml`: a theme, a few switches, and patches to the keymap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::input::key::Key;
use super::input::keymap::Keymap;
use super::theme::{Terminal, Theme};
use crate::automation::{HOLD_TIMEOUT, IDLE_REVIEW};
use crate::input::{self, Limit};
use crate::model::{Context, Error, ErrorKind, Result, Timeouts};

const VERSION: u32 = 1;

#[derive(Clone)]
pub struct Settings {
    pub keymap: Keymap,
    pub theme: Theme,
    /// Every theme by name, adapted to the terminal, or what is wrong with it.
    pub themes: Vec<(String, Result<Theme>)>,
    pub mouse: bool,
    pub bell: bool,
    /// Whether saving a file previews again.
    pub watch: bool,
    /// How long a review that nobody touches keeps the lock.
    pub idle_review: Duration,
    /// How long a held step waits with nobody attached.
    pub hold_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            keymap: Keymap::default(),
            theme: Theme::default(),
            themes: Vec::new(),
            mouse: true,
            bell: true,
            watch: true,
            idle_review: IDLE_REVIEW,
            hold_timeout: HOLD_TIMEOUT,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    version: Option<u32>,
    theme: Option<String>,
    ascii: bool,
    mouse: Option<bool>,
    bell: Option<bool>,
    watch: Option<bool>,
    idle_review: Option<String>,
    hold_timeout: Option<String>,
    keys: BTreeMap<String, Keys>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key in quotes, or a list of them")]
enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Settings {
    pub fn load() -> Result<Self> {
        let chosen = std::env::var_os("PLUMB_CONFIG_DIR").filter(|folder| !folder.is_empty());
        let folder = chosen.map(PathBuf::from).or_else(|| {
            directories::ProjectDirs::from("", "", "plumb").map(|it| it.config_dir().to_owned())
        });
        let Some(folder) = folder else { return Self::parse("", None, Terminal::from_env()) };
        let path = folder.join("console.toml");
        let text = input::read_optional_text(&path, Limit::WRITTEN)?.unwrap_or_default();
        Self::parse(&text, Some(&folder.join("themes")), Terminal::from_env())
            .context(path.display())
    }

    fn parse(text: &str, own_themes: Option<&Path>, terminal: Terminal) -> Result<Self> {
        let invalid = |message: String| Error::new(ErrorKind::Usage, message.trim_end());
        let file: File = toml::from_str(text).map_err(|error| invalid(error.to_string()))?;
        if let Some(version) = file.version.filter(|version| *version != VERSION) {
            return Err(invalid(format!("this plumb reads version {VERSION}, not {version}")));
        }
        let mut keymap = Keymap::default();
        for (name, keys) in file.keys {
            let names = match keys {
                Keys::One(key) => vec![key],
                Keys::Several(keys) => keys,
            };
            let keys: Result<Vec<Key>, _> = names.iter().map(|key| key.parse()).collect();
            keymap.patch(&name, keys.map_err(|why| invalid(format!("keys.{name}: {why}")))?)?;
        }
        let load = |name: Option<&str>| {
            Theme::load(name, own_themes).map(|it| it.with_ascii(file.ascii).adapted(terminal))
        };
        let time = |name: &str, text: Option<String>| {
            text.map(|text| Timeouts::duration(&text).context(name)).transpose()
        };
        let names = Theme::names(own_themes).into_iter();
        Ok(Self {
            keymap,
            theme: load(file.theme.as_deref())?,
            themes: names.map(|name| (name.clone(), load(Some(&name)))).collect(),
            mouse: file.mouse.unwrap_or(true),
            bell: file.bell.unwrap_or(true),
            watch: file.watch.unwrap_or(true),
            idle_review: time("idle-review", file.idle_review)?.unwrap_or(IDLE_REVIEW),
            hold_timeout: time("hold-timeout", file.hold_timeout)?.unwrap_or(HOLD_TIMEOUT),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::input::command::Command;
    use crate::console::theme::Colors;

    fn parse(text: &str) -> Result<Settings> {
        Settings::parse(text, None, Terminal { colors: Colors::True, unicode: true })
    }

    #[test]
    fn a_file_as_an_editor_saves_it_patches_the_defaults() {
        let text = "\u{feff}mouse = false\r\n[keys]\r\nskip = \"b\"\r\nquit = []\r\n";
        let Settings { keymap, mouse, .. } = parse(text).unwrap();
        let labels = [Command::Skip, Command::Quit, Command::Approve].map(|it| keymap.label(it));
        assert_eq!((labels, mouse), (["b", ":quit", "a"].map(String::from), false));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("mous = false", "unknown field `mous`"),
            ("version = 2", "this plumb reads version 1, not 2"),
            ("[keys]\nskip = \"cmd-s\"", "keys.skip: \"cmd-s\" is not a key"),
            ("[keys]\nskip = 3", "a key in quotes"),
            ("theme = \"drak\"", "drak"),
        ] {
            let error = parse(text).err().unwrap();
            assert!(error.message().contains(expected), "{error}");
        }
    }
}
